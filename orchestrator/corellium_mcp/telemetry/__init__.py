"""What the shared service tells its operator: logs, metrics and traces. None holds a script or a secret."""
