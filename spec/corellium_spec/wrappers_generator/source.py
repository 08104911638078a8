"""Finds members, their signatures and their types in TypeScript source."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from corellium_spec.jsdoc import Doc, parse_doc

PARSER = Parser(Language(tree_sitter_typescript.language_typescript()))
FUNCTIONS = ("function_declaration", "function_signature")
TYPES = ("interface_declaration", "type_alias_declaration")


@dataclass(frozen=True)
class Member:
    name: str
    signature: str
    """What follows the name."""
    doc: Doc


def _text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def _field(node: Node, name: str) -> str:
    return _text(node.child_by_field_name(name))


def _children(node: Node, field: str) -> list[Node]:
    child = node.child_by_field_name(field)
    return child.named_children if child else []


def _comment(node: Node) -> str:
    outer = node.parent if node.parent and node.parent.type == "export_statement" else node
    before = _text(outer.prev_named_sibling)
    return before if before.startswith("/**") else ""


@cache
def _top_level(path: Path) -> list[Node]:
    nodes = PARSER.parse(path.read_bytes()).root_node.named_children
    return [node.child_by_field_name("declaration") or node for node in nodes]


def _parameter(node: Node) -> str:
    optional = node.type == "optional_parameter" or node.child_by_field_name("value")
    return f"{_field(node, 'pattern')}{'?' if optional else ''}{_field(node, 'type')}"


def _member(name: str, node: Node, bound: bool) -> Member:
    parameters = [_parameter(each) for each in _children(node, "parameters") if each.type != "comment"]
    signature = (
        f"{_field(node, 'type_parameters')}({', '.join(parameters[bound:])}){_field(node, 'return_type')}"
    )
    return Member(name, " ".join(signature.split()), parse_doc(_comment(node)))


def _origin(path: Path, name: str) -> Path:
    """The file that a name was imported from, or else this one."""
    for node in _top_level(path):
        if node.type == "import_statement" and name in re.findall(r"\w+", _text(node.named_children[0])):
            return (path.parent / _field(node, "source").strip('"')).resolve()
    return path


def _functions(path: Path) -> dict[str, Node]:
    """Of overloads, the first."""
    found: dict[str, Node] = {}
    for node in _top_level(path):
        if node.type in FUNCTIONS:
            found.setdefault(_field(node, "name"), node)
    return found


def table_members(path: Path, table: str, bound: bool) -> Iterator[Member]:
    """The functions in `const <table> = {...}`. If `bound`, a handle supplies their first parameter."""
    declarators = (node.named_children[0] for node in _top_level(path) if node.type == "lexical_declaration")
    for entry in _children(next(node for node in declarators if _field(node, "name") == table), "value"):
        if entry.type == "spread_element":
            for name, node in _functions(_origin(path, _text(entry.named_children[0]))).items():
                if node.parent and node.parent.type == "export_statement":
                    yield _member(name, node, bound)
        else:
            function = _field(entry, "value") or _text(entry)
            node = _functions(_origin(path, function))[function]
            yield _member(_field(entry, "key") or function, node, bound)


def class_members(path: Path, name: str) -> Iterator[Member]:
    """The documented methods of a class."""
    found = next(n for n in _top_level(path) if n.type == "class_declaration" and _field(n, "name") == name)
    for node in _children(found, "body"):
        if node.type == "method_definition" and _comment(node) and not _field(node, "name").startswith("#"):
            yield _member(_field(node, "name"), node, bound=False)


def exported_types(folder: Path) -> dict[str, str]:
    """The text of each exported interface and alias below a folder, by its name."""
    types: dict[str, str] = {}
    for path in sorted(folder.rglob("*.ts")):
        for node in _top_level(path):
            if node.type in TYPES and node.parent and node.parent.type == "export_statement":
                name = _field(node, "name")
                if name in types:
                    raise ValueError(
                        f"Two files export a type named {name}, and scripts have one scope for all."
                    )
                types[name] = textwrap.dedent(f"{_comment(node)}\n{_text(node)}").strip()
    return types
