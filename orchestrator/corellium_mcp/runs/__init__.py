"""A run from the tool call to its reply."""
