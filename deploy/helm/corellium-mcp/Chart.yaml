apiVersion: v2
name: corellium-mcp
description: Corellium MCP as a shared service, with a gVisor pod for each run
type: application
version: 0.1.0
appVersion: "0.1.0"
# For the preStop pause and the admission policy.
kubeVersion: ">=1.30.0-0"
