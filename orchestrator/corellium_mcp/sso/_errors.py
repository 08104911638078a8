import re

_LONGEST_REASON = 600


class BadToken(Exception):
    """The message may be shown to whoever sent the token, and fits in a header as RFC 6750's error_description."""

    def __init__(self, reason: str) -> None:
        super().__init__(re.sub(r"[^ !#-\[\]-~]", "?", reason[:_LONGEST_REASON]))


class ProviderError(Exception):
    """The provider gave no usable answer, so nothing can be judged. The message is for the operator."""
