"""Real file formats for what a device holds and produces."""
