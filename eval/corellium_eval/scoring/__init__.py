"""Scorers. They read a saved transcript and its task, and call neither a model nor a tenant."""
