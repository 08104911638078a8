"""What a script may bring in: artifacts, local files and URLs."""
