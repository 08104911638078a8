"""A run's calls to the tenant, as children of the run's span. Unless the run is traced, this does nothing."""

import time

from opentelemetry import trace

_tracer = trace.get_tracer("corellium_bridge")


class CallSpans:
    def __init__(self) -> None:
        """Make it in the run's own task. The calls arrive in others, which know no span."""
        self._run = trace.get_current_span()

    def ended(self, operation: str, started: float, effect: str, verdict: str, status: int | None) -> None:
        """`operation` is the catalog's key, and `started` is by `perf_counter`. Paths and reasons stay out."""
        if not self._run.get_span_context().trace_flags.sampled:
            return
        span = _tracer.start_span(
            operation,
            trace.set_span_in_context(self._run),
            trace.SpanKind.CLIENT,
            {"corellium.effect": effect, "corellium.verdict": verdict},
            start_time=time.time_ns() - int((time.perf_counter() - started) * 1e9),
        )
        if status is not None:
            span.set_attribute("http.response.status_code", status)
        if verdict != "plan" and not (verdict == "allow" and status and status < 300):
            span.set_attribute("error.type", str(status or "unanswered") if verdict == "allow" else verdict)
            span.set_status(trace.StatusCode.ERROR)
        span.end()
