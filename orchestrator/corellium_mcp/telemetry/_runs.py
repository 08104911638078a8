"""Each run becomes one span, one log line and one measurement."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from opentelemetry import trace

from corellium_mcp.accounts._person import Person
from corellium_mcp.telemetry._metrics import Metrics

logger = logging.getLogger(__name__)
_tracer = trace.get_tracer("corellium_mcp")


class _Run(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def status(self) -> str: ...

    @property
    def seconds(self) -> float: ...

    @property
    def queued_seconds(self) -> float: ...


@contextmanager
def observed_run(metrics: Metrics, run: _Run, person: Person) -> Iterator[None]:
    """Around a run's whole life, in a task that the call made, so that the call's span is the parent."""
    attributes = {"corellium.run.id": run.id, "user.id": person.subject, "corellium.group": person.group.name}
    with _tracer.start_as_current_span(
        "run", attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield
        finally:
            status, seconds, queued = run.status, round(run.seconds, 4), round(run.queued_seconds, 4)
            span.set_attributes({"corellium.run.status": status, "corellium.run.queued_seconds": queued})
            if status != "done":
                span.set_attribute("error.type", status)
                span.set_status(trace.StatusCode.ERROR)
            metrics.run_ended(status, seconds, queued)
            fields = {"run": run.id, "status": status, "seconds": seconds, "queued_seconds": queued}
            logger.info("Run ended", extra={"fields": fields | person.names})
