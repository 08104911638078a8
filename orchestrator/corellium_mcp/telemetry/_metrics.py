"""Prometheus metrics. Each label has a few values that we chose, and none names a person."""

from collections.abc import Callable
from typing import Literal, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    make_asgi_app,
)
from starlette.routing import Route, Router

from corellium_mcp.runs._wording import Status

Refusal = Literal["token", "group"]
"""The token was bad, or it was good and the access file does not admit its person."""

# OpenTelemetry's, for MCP.
_BUCKETS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
_RUN_BUCKETS = (*_BUCKETS, 600, 1800, 3600)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.app = Router([Route("/metrics", make_asgi_app(registry))])
        self._requests = Histogram(
            "http_server_request_duration_seconds",
            "HTTP requests, to the end of the response.",
            ("http_request_method", "http_route", "http_response_status_code"),
            registry=registry,
            buckets=_BUCKETS,
        )
        self._operations = Histogram(
            "mcp_server_operation_duration_seconds",
            "MCP requests and notifications.",
            ("mcp_method_name", "gen_ai_tool_name", "error_type"),
            registry=registry,
            buckets=_BUCKETS,
        )
        self._runs = Histogram(
            "corellium_run_duration_seconds",
            "Runs that have ended, with their time in the queue.",
            ("status",),
            registry=registry,
            buckets=_RUN_BUCKETS,
        )
        self._queued = Histogram(
            "corellium_run_queued_seconds",
            "How long those runs waited for a slot.",
            registry=registry,
            buckets=_RUN_BUCKETS,
        )
        self._refusals = Counter(
            "corellium_sign_ins_refused",
            "Bearer tokens refused.",
            ("reason",),
            registry=registry,
        )
        # A series that starts with its first event hides that event from rate().
        for status in set(get_args(Status)) - {"running"}:
            self._runs.labels(status)
        for reason in get_args(Refusal):
            self._refusals.labels(reason)

    def watch(
        self,
        *,
        running: Callable[[], float],
        queued: Callable[[], float],
        asking: Callable[[], float],
        database_up: Callable[[], float],
        audit_backlog: Callable[[], float],
    ) -> None:
        """Call it once. Each is called on the event loop at every scrape, and must not wait."""
        for name, meaning, read in (
            ("runs_running", "Runs that hold a slot.", running),
            ("runs_queued", "Runs that wait for a slot.", queued),
            ("runs_awaiting_approval", "Runs that wait for their person's answer.", asking),
            ("database_up", "1 if the database answered when last asked.", database_up),
            ("audit_backlog_records", "Audit records that are not in the database yet.", audit_backlog),
        ):
            Gauge(f"corellium_{name}", meaning, registry=self._registry).set_function(read)

    def request_ended(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).observe(seconds)

    def operation_ended(self, method: str, tool: str, error: str, seconds: float) -> None:
        self._operations.labels(method, tool, error).observe(seconds)

    def run_ended(self, status: str, seconds: float, queued_seconds: float) -> None:
        self._runs.labels(status).observe(seconds)
        self._queued.observe(queued_seconds)

    def sign_in_refused(self, reason: Refusal) -> None:
        self._refusals.labels(reason).inc()
