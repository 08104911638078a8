"""The catalog as TypeScript: short signatures for search, and corellium.d.ts for an editor."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from corellium_spec.examples import example
from corellium_spec.model import Catalog, Operation, Schema
from corellium_spec.type_text import Brief, Exact, Writer, is_binary
from corellium_spec.wrappers import wrapper_declarations

__all__ = ["api_declarations", "declarations", "example", "render_type", "signature"]

NAMESPACE = "CorelliumSchemas"
_HEADER = "// What a corellium_run script can use. Written by `corellium-mcp spec types`.\n"
_SHORT_REPLY = 160


def render_type(schema: Schema, catalog: Catalog, depth: int = 2) -> str:
    """One line. Objects nested more than `depth` deep read `object`."""
    return Brief(catalog).write(schema, depth)


def reply_type(operation: Operation, catalog: Catalog, depth: int = 1) -> str:
    """What a call gives a script, which is not always what the tenant sends: files become artifacts."""
    if operation.response is None:
        return "null"
    if is_binary(catalog.resolve(operation.response)):
        return "Artifact"
    return render_type(operation.response, catalog, depth)


def signature(operation: Operation, catalog: Catalog) -> str:
    """One line, such as `corellium.api.agent.ready({instanceId: string}): {ready: boolean}`."""
    writer = Brief(catalog)
    fields = [*_parameter_fields(operation, writer), *_body_field(operation, writer)]
    arguments = "{" + ", ".join(fields) + "}" if fields else ""
    reply = reply_type(operation, catalog)
    if len(reply) > _SHORT_REPLY:
        reply = reply_type(operation, catalog, depth=0)
    return f"corellium.api.{operation.member}({arguments}): {reply}"


def declarations(catalog: Catalog) -> str:
    """The text of corellium.d.ts: the script's globals, and `corellium.api` for this catalog."""
    return "\n".join((_HEADER, wrapper_declarations(), api_declarations(catalog)))


def api_declarations(catalog: Catalog) -> str:
    """Fills in the interface `CorelliumApi`, which the wrappers' declarations leave empty."""
    names = _type_names(catalog.schemas)
    writer = Exact(lambda name: f"{NAMESPACE}.{names[name]}" if name in names else "unknown")
    by_tag = defaultdict(list)
    for operation in catalog.operations:
        for member in (operation.member, *operation.aliases):
            tag, name = member.split(".")
            by_tag[tag].append(replace(operation, tag=tag, name=name))
    lines = ["interface CorelliumApi {"]
    for tag, operations in sorted(by_tag.items()):
        methods = (line for operation in operations for line in _method(operation, catalog, writer))
        lines += [f"  {tag}: {{", *(f"    {line}" for line in methods), "  };"]
    lines += ["}", "", f"declare namespace {NAMESPACE} {{"]
    lines += [f"  type {names[name]} = {writer.write(catalog.schemas[name])};" for name in names]
    return "\n".join([*lines, "}", ""])


def _parameter_fields(operation: Operation, writer: Writer) -> list[str]:
    by_name = {each.name: each for each in reversed(operation.parameters) if each.location != "header"}
    return [
        writer.field(each.name, each.schema, 1, each.required)
        for each in operation.parameters
        if by_name.get(each.name) is each and not (operation.body and each.name == "body")
    ]


def _body_field(operation: Operation, writer: Writer) -> list[str]:
    body = operation.body
    if body is None:
        return []
    # Text can be a whole raw body, but not a form's file, where it would go as a plain field.
    schema = {"anyOf": [body.schema, {"type": "string"}]} if is_binary(body.schema) else body.schema
    return [writer.field("body", schema, 1, body.required)]


def _method(operation: Operation, catalog: Catalog, writer: Exact) -> Iterator[str]:
    gate = " Needs `allow_destructive`." if operation.effect.gated else ""
    # A pulled spec's summary must stay a comment, and one without directives.
    comment = f"{operation.summary}{gate} `{operation.key}`".replace("*/", "* /").replace("@", "\\@")
    yield f"/** {comment} */"
    parameters = _parameter_fields(operation, writer)
    accepted = "{ " + "; ".join([*parameters, *_body_field(operation, writer)]) + " }"
    body = operation.body
    if body and catalog.resolve(body.schema).get("type") == "object":
        accepted += f" | ({{ {'; '.join(parameters)} }} & ({writer.write(body.schema)}))"
    needed = any(each.required and each.location != "header" for each in operation.parameters)
    optional = "" if needed or (body and body.required) else "?"
    arguments = f"params{optional}: {accepted}" if parameters or body else ""
    # Written as a property, since a method called `new` would declare a constructor.
    yield f"{operation.name}: ({arguments}) => Promise<{_exact_reply(operation, catalog, writer)}>;"


def _exact_reply(operation: Operation, catalog: Catalog, writer: Exact) -> str:
    if operation.response is None or is_binary(resolved := catalog.resolve(operation.response)):
        return reply_type(operation, catalog)
    if resolved.get("type") == "array" and "items" in resolved:
        return f"Array<{_with_id(resolved['items'], catalog, writer)}>"
    return _with_id(operation.response, catalog, writer)


def _with_id(schema: Schema, catalog: Catalog, writer: Exact) -> str:
    """The specs make even ids optional, and then no reply could be passed on to the next call."""
    resolved = catalog.resolve(schema)
    fields = resolved.get("properties", {})
    name = next((name for name in ("id", "identifier") if fields.get(name, {}).get("type") == "string"), None)
    if name is None or name in resolved.get("required", ()):
        return writer.write(schema)
    return f"({writer.write(schema)}) & {{ {name}: string }}"


def _type_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct identifier for each schema. `plan` and `Plan` both occur, and `Artifact` is a global."""
    taken = {"Artifact", "Uint8Array", NAMESPACE}
    chosen = {}
    for position, name in enumerate(sorted(names)):
        stem = re.sub(r"[^A-Za-z0-9]", "", name)
        stem = stem[0].upper() + stem[1:] if stem[:1].isalpha() else f"Schema{stem}"
        chosen[name] = f"{stem}_{position}" if stem in taken else stem
        taken.add(stem)
    return chosen
