"""The naive arm's tools: one for each REST operation, with the best schemas that the catalog can give."""

from collections.abc import Mapping
from typing import Any

from corellium_bridge.calls._messages import Multipart, Request, Source, Upload
from corellium_bridge.calls._resolve import MULTIPART, RAW, TAKES_A_FORM
from corellium_bridge.calls._routes import spell
from corellium_eval.transcript import Tool
from corellium_spec.model import SOCKET_METHOD, Catalog, Operation, Schema, referenced_name
from corellium_spec.templates import PLACEHOLDER

LONGEST_WAIT_SECONDS = 45
FLAG = "allow_destructive"

# The bridge gates these, or not, by their arguments.
_SOMETIMES_GATED = TAKES_A_FORM | {"PATCH /v1/instances/{instanceId}", "PUT /v1/instances/{instanceId}/state"}
_PARAMETER_HELP = {
    "instanceId": "The device's id, not its name.",
    "filePath": "Absolute path on the device.",
    "returnAttr": "Return only these fields, such as id, name and state.",
}
_FILE = {"type": "string", "description": "What to upload: a local path, a URL, or the path of a download."}
_TEXT = {"type": "string", "description": "Text to upload, in place of `file`."}
_FLAG = {"type": "boolean", "description": "Set only if the user asked for this change."}


def _object(properties: Mapping[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": dict(properties), **({"required": required} if required else {})}


WAIT = Tool(
    name="wait",
    description="Pause between polls. Writes return before the work ends, so read the state again afterwards.",
    input_schema=_object(
        {"seconds": {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT_SECONDS}}, ["seconds"]
    ),
)
NEXT_PAGE = Tool(
    name="next_page",
    description="Read on in a long reply. Pass the `next` value of the page before.",
    input_schema=_object({"cursor": {"type": "string"}}, ["cursor"]),
)


def naive_tools(catalog: Catalog) -> list[Tool]:
    """Without v3, which would double the list that a hand-made server offers, and flatter the comparison."""
    rest = [
        operation
        for operation in catalog.operations
        if operation.method != SOCKET_METHOD and not (operation.is_v3 or operation.never_sent)
    ]
    return [WAIT, NEXT_PAGE, *(_tool(operation, catalog) for operation in rest)]


def _tool(operation: Operation, catalog: Catalog) -> Tool:
    parameters = [parameter for parameter in operation.parameters if parameter.location != "header"]
    properties = {parameter.name: inline(parameter.schema, catalog) for parameter in parameters}
    for name in properties.keys() & _PARAMETER_HELP.keys():
        properties[name]["description"] = _PARAMETER_HELP[name]
    required = list(dict.fromkeys(parameter.name for parameter in parameters if parameter.required))
    if _takes_bytes(operation):
        properties |= {"file": _FILE, "text": _TEXT}
    elif operation.body:
        properties["body"] = inline(operation.body.schema, catalog)
        required += ["body"] if operation.body.required else []
        if _takes_a_form(operation):
            properties["body"].get("properties", {}).pop("file", None)
            properties["file"] = _FILE
    if operation.effect.gated or operation.key in _SOMETIMES_GATED:
        properties[FLAG] = _FLAG
    return Tool(
        name=f"{operation.tag}_{operation.name}"[:64],
        description=_description(operation),
        input_schema=_object(properties, required),
        operation=operation.key,
    )


def _description(operation: Operation) -> str:
    if _buys_a_file(operation):
        return f"{operation.summary} This tool goes on to download the file."
    return operation.summary + (f" Needs {FLAG}." if operation.effect.gated else "")


def inline(schema: Schema, catalog: Catalog, within: tuple[str, ...] = ()) -> dict[str, Any]:
    """A schema without `$ref`, which many clients reject, or OpenAPI's own keywords, which only cost tokens."""
    if (name := referenced_name(schema)) is not None:
        return (
            {"type": "object"}
            if name in within
            else inline(catalog.resolve(schema), catalog, (*within, name))
        )
    result: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword == "properties":
            result[keyword] = {field: inline(item, catalog, within) for field, item in value.items()}
        elif keyword in ("items", "additionalProperties") and isinstance(value, Mapping):
            result[keyword] = inline(value, catalog, within)
        elif keyword in ("anyOf", "oneOf", "allOf"):
            result[keyword] = [inline(item, catalog, within) for item in value]
        elif keyword != "nullable":
            result[keyword] = value
    return result


def _buys_a_file(operation: Operation) -> bool:
    """Its reply is a token, which the bridge masks. So the tool spends it, as code mode's wrappers do."""
    return operation.path.endswith("-authorize")


def _takes_bytes(operation: Operation) -> bool:
    return operation.body is not None and RAW in operation.body.media_types


def _takes_a_form(operation: Operation) -> bool:
    return operation.key in TAKES_A_FORM or (
        operation.body is not None and MULTIPART in operation.body.media_types
    )


def to_request(operation: Operation, arguments: Mapping[str, Any]) -> Request:
    in_path = {name: str(arguments[name]) for name in PLACEHOLDER.findall(operation.path)}
    in_query = [parameter.name for parameter in operation.parameters if parameter.location == "query"]
    body, upload = arguments.get("body", arguments.get("text")), None
    if file := arguments.get("file"):
        source = Source(url=file) if "://" in file else Source(local=file)
        form = (
            Multipart(fields=body or {}, filename=file.rpartition("/")[2])
            if _takes_a_form(operation)
            else None
        )
        body, upload = None, Upload(source=source, multipart=form)
    return Request(
        method=operation.method,
        path=spell(operation, in_path),
        query={name: arguments[name] for name in in_query if name in arguments},
        body=body,
        upload=upload,
        download="download" if _buys_a_file(operation) else None,
    )
