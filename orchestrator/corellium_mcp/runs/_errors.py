"""How a run fails to start. The message names the cause and the way forward."""


class CannotRun(Exception):
    """No script ran, or none could go on."""
