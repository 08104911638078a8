"""Who takes a task: a reference solution, a provider's model, or an agent in a shell."""
