"""Tasks: their format, and the built-in suite."""
