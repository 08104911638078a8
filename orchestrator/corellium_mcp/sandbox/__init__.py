"""Single-use places to run a script, at three levels of isolation."""
