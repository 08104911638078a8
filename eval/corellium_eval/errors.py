"""The evaluator's one error."""


class EvalError(Exception):
    """A problem that the user can fix. The message names the cause and the way forward."""


def first_cause(error: BaseException) -> BaseException:
    """Task groups, ours and the MCP client's, wrap an error in layers of groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
