"""The operations that a script names, read from its syntax tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from corellium_spec.model import Catalog

_VERBS = {"get": "GET", "post": "POST", "put": "PUT", "patch": "PATCH", "del": "DELETE"}
_FENCE = re.compile(r"^\s*```\w*\s*$", re.MULTILINE)
_HOLE = "\0"
"""Stands for a part of a path that is computed at run time."""
_GLOBALS = {"artifacts", "console", "JSON", "Object", "Array", "Math", "Promise"}
_BUILT_IN_METHODS = {"get", "find", "list", "create", "read", "write", "open"}
"""Too common to credit to a wrapper unless the receiver says which."""


class ScriptReader:
    """Matches by name, without types: a computed member or path is missed."""

    def __init__(self, catalog: Catalog, wrappers: Mapping[str, Sequence[str]]) -> None:
        """`wrappers` maps a name such as `device.screenshot` to its operations, the main one first."""
        self._catalog = catalog
        self._parser = Parser(Language(tree_sitter_typescript.language_typescript()))
        self._wrappers: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
        for name, operations in wrappers.items():
            *_, owner, member = ["", *name.split(".")]
            self._wrappers[member][owner] = operations

    def operations(self, code: str) -> set[str]:
        root = self._parser.parse(_FENCE.sub("", code).encode(errors="replace")).root_node
        return {key for call in _calls(root) for key in self._named_by(call)}

    def _named_by(self, call: Node) -> Iterable[str]:
        chain = _chain(call.child_by_field_name("function"))
        holder = call.child_by_field_name("arguments")
        first = holder.named_children[0] if holder and holder.named_children else None
        match chain:
            case ["corellium", "api", tag, name]:
                operation = self._catalog.by_member.get(f"{tag}.{name}")
                return [operation.key] if operation else []
            case ["corellium", "request"]:
                fields = _fields(first)
                return self._route(_literal(fields.get("method")) or "GET", _literal(fields.get("path")))
            case ["corellium", verb] if verb in _VERBS:
                return self._route(_VERBS[verb], _literal(first))
            case [*_, owner, member] if chain[0] not in _GLOBALS:
                return self._wrapper(owner, member)
        return []

    def _wrapper(self, owner: str, member: str) -> Sequence[str]:
        owners = self._wrappers.get(member, {})
        if owner in owners:
            return owners[owner]
        if member in _BUILT_IN_METHODS:
            return []
        if held := [owners[name] for name in ("device", "agent") if name in owners]:
            return held[0]
        return []

    def _route(self, method: str, path: str) -> list[str]:
        path = re.sub(r"^/?(api/)?", "/", path.partition("?")[0]).rstrip("/")
        found = [
            operation
            for operation in self._catalog.operations
            if operation.method == method.upper() and re.fullmatch(_template_pattern(operation.path), path)
        ]
        return [min(found, key=lambda operation: operation.path.count("{")).key] if found else []


def _template_pattern(template: str) -> str:
    parts = re.split(r"\{\w+\}", template.replace("{filePath}", _HOLE))
    return "[^/]+".join(map(re.escape, parts)).replace(_HOLE, ".+")


def _calls(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type == "call_expression":
            yield node
        pending += node.named_children


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _chain(node: Node | None) -> list[str]:
    """`a.b.c` as names. A call in the chain stands as its last name, so `d.agent().shell` has `agent`."""
    names: list[str] = []
    while node is not None:
        if node.type == "member_expression":
            names.append(_text(node.child_by_field_name("property")))
            node = node.child_by_field_name("object")
        elif node.type == "call_expression":
            return [*_chain(node.child_by_field_name("function"))[-1:], *reversed(names)]
        elif node.type in ("await_expression", "parenthesized_expression", "non_null_expression"):
            node = node.named_children[0] if node.named_children else None
        else:
            names.append(_text(node) if node.type == "identifier" else "")
            break
    return names[::-1]


def _fields(node: Node | None) -> dict[str, Node | None]:
    pairs = [child for child in node.named_children if child.type == "pair"] if node else []
    return {
        _text(pair.child_by_field_name("key")).strip("'\""): pair.child_by_field_name("value")
        for pair in pairs
    }


def _literal(node: Node | None) -> str:
    if node is None:
        return ""
    if node.type == "binary_expression":
        return _literal(node.child_by_field_name("left")) + _literal(node.child_by_field_name("right"))
    if node.type in ("string", "template_string"):
        return "".join(
            _text(part) if part.type == "string_fragment" else _HOLE for part in node.named_children
        )
    return _HOLE
