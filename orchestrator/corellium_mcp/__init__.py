"""The MCP server, its CLI and settings, the run lifecycle, sandboxes and search engines."""
