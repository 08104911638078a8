"""The `gvisor` level on Kubernetes: one pod a run. It needs the extra `service`."""
