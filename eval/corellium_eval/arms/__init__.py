"""The two MCP servers under comparison, and the client that drives them."""
