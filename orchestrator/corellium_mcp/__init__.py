"""The MCP server, its CLI and settings, the run lifecycle, sandboxes and search engines."""

from corellium_mcp._moved import MOVES
from corellium_spec._old_paths import OldPaths

OldPaths(__name__, MOVES).install()
