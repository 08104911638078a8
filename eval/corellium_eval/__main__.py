"""`python -m corellium_eval`."""

from corellium_eval.cli import main

main()
