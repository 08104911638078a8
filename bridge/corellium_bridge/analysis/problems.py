"""How a parser reports bad input."""


class Unreadable(Exception):
    """Nothing can be given. The message is for the script."""


class Damaged(Exception):
    """Reading stops here, and what came before stands. The message becomes a warning."""
