"""Logs as one JSON object a line, on stderr."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from opentelemetry import trace

from corellium_mcp.settings.model import Settings
from corellium_mcp.telemetry._scrubbing import Scrubber

logger = logging.getLogger(__name__)

_LONGEST_TEXT = 16_000
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def json_logs(settings: Settings) -> None:
    """Call it once, and give uvicorn `log_config=None`."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter(Scrubber(settings)))
    # Below a warning, libraries tell of URLs, headers and whole messages.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for ours in ("corellium_mcp", "corellium_bridge"):
        logging.getLogger(ours).setLevel(logging.INFO)
    logging.getLogger("uvicorn.access").disabled = True
    logging.captureWarnings(True)
    sys.excepthook = lambda _type, error, _trace: logger.critical("The server failed.", exc_info=error)
    threading.excepthook = lambda failure: logger.error("A thread failed.", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: logger.warning("An error was ignored.", exc_info=failure.exc_value)


class _JsonFormatter(logging.Formatter):
    def __init__(self, scrub: Scrubber) -> None:
        super().__init__()
        self._scrub = scrub

    def format(self, record: logging.LogRecord) -> str:
        """An extra field named `fields` is spread out, since logging keeps some names, such as `name`, for itself."""
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._clean(record.getMessage()),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA}
        extra |= extra.pop("fields", {})
        if record.exc_info:
            extra["exception"] = self.formatException(record.exc_info)
        if (span := trace.get_current_span().get_span_context()).is_valid:
            extra["trace_id"] = trace.format_trace_id(span.trace_id)
        return json.dumps(
            line | {name: self._clean(value) for name, value in extra.items() if name not in line}
        )

    def _clean(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text, half = self._scrub(str(value)), _LONGEST_TEXT // 2
        cut = len(text) - _LONGEST_TEXT
        return f"{text[:half]}[… {cut} characters cut]{text[-half:]}" if cut > 0 else text
