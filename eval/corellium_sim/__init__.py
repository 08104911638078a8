"""A stateful stand-in for a Corellium tenant."""
