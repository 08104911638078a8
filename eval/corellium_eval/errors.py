"""The evaluator's one error."""


class EvalError(Exception):
    """A problem that the user can fix. The message names the cause and the way forward."""
