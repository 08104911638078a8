"""One module for each subcommand of `corellium-eval`."""
