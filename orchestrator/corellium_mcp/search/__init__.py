"""`corellium_search`: finds operations, wrappers and recipes, and describes them."""

from corellium_mcp.search.answers import Search, SearchError

__all__ = ["Search", "SearchError"]
