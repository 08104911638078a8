"""OpenTelemetry traces, sent by OTLP over HTTP if the standard variables name a collector."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from corellium_mcp.telemetry._requests import MCP_METHODS, OTHER, TOOLS

logger = logging.getLogger(__name__)

_SDK = "mcp-python-sdk"
# FastAPI traces by itself once there is a provider, with each request's path and query.
_TRACED = (_SDK, "corellium_mcp", "corellium_bridge")
_LONGEST_ATTRIBUTE = 256


class CannotExport(Exception):
    """The variables ask for what this server cannot do."""


def is_asked_for() -> bool:
    """Raises CannotExport."""
    exporter = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower()
    if exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    if not exporter and not _otlp("ENDPOINT"):
        return False
    if exporter not in ("", "otlp"):
        raise CannotExport("No traces are sent: OTEL_TRACES_EXPORTER must be otlp or none.")
    if _otlp("PROTOCOL") not in ("", "http/protobuf"):
        raise CannotExport(
            "No traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, "
            "which collectors usually take on port 4318."
        )
    return True


@contextmanager
def traces() -> Iterator[None]:
    """Once in a process. Leaving it blocks while the last spans are sent."""
    try:
        wanted = is_asked_for()
    except CannotExport as error:
        logger.warning("%s", error)
        wanted = False
    if not wanted:
        yield
        return
    provider = _Provider(
        resource=Resource.create({"service.name": "corellium-mcp"}).merge(OTELResourceDetector().detect()),
        span_limits=SpanLimits(max_span_attribute_length=_LONGEST_ATTRIBUTE),
        shutdown_on_exit=False,
    )
    provider.add_span_processor(BatchSpanProcessor(_Exporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def _otlp(name: str) -> str:
    variables = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, map(os.environ.get, variables)), "").strip()


class _Provider(TracerProvider):
    def get_tracer(self, instrumenting_module_name: str, *more: Any, **named: Any) -> trace.Tracer:
        if instrumenting_module_name not in _TRACED:
            return trace.NoOpTracer()
        return super().get_tracer(instrumenting_module_name, *more, **named)


class _Exporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_without_free_text(span) for span in spans])


def _without_free_text(span: ReadableSpan) -> ReadableSpan:
    """The SDK's span quotes errors' messages, and whatever a client calls a method or a tool."""
    if span.instrumentation_scope is None or span.instrumentation_scope.name != _SDK:
        return span
    attributes = dict(span.attributes or {})
    attributes.pop("gen_ai.prompt.name", None)
    words = []
    for name, known in (("mcp.method.name", MCP_METHODS), ("gen_ai.tool.name", TOOLS)):
        if name in attributes:
            words.append(word := str(attributes[name]) if attributes[name] in known else OTHER)
            attributes[name] = word
    return ReadableSpan(
        " ".join(words),
        span.context,
        span.parent,
        span.resource,
        attributes,
        kind=span.kind,
        status=trace.Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
