"""From what a script asked for to the one call that is judged and sent."""
