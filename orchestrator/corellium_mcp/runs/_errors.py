"""How runs and their records fail. Each message names the cause and the way forward."""


class CannotRun(Exception):
    """No script ran, or none could go on."""


class RecordsError(Exception):
    """The records cannot be read or written."""


class Locked(RecordsError):
    """Another process is writing them. Try again."""
