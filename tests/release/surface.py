"""What a program can be written against. `python -m tests.release.surface` prints it, to freeze a release."""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
import textwrap

import click

PACKAGES = ("corellium_spec", "corellium_bridge", "corellium_mcp", "corellium_eval", "corellium_sim")


def public_modules():
    for package in PACKAGES:
        yield package
        for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if "._" not in found.name:
                yield found.name


def python_names():
    """For each module, its names and its classes' members, each with its signature if it is called."""
    surface = {}
    for module in map(importlib.import_module, public_modules()):
        names = surface[module.__name__] = {}
        for name in public(bound_names(syntax_of(module)) | set(getattr(module, "__all__", ()))):
            value = getattr(module, name)
            names[name] = signature_of(value)
            if inspect.isclass(value) and is_ours(value):
                for member in public(members_of(value)):
                    names[f"{name}.{member}"] = signature_of(getattr(value, member, None))
    return surface


def public(names):
    return sorted(name for name in names if not name.startswith("_"))


def is_ours(value):
    return getattr(value, "__module__", "").startswith(PACKAGES)


def syntax_of(value):
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(value)))
    except OSError:  # Made by a call, not by a statement.
        return ast.parse("")


def bound_names(block):
    names = set()
    for statement in block.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names |= {node.id for node in stored(statement, ast.Name)} - comprehension_names(statement)
    return names


def comprehension_names(statement):
    loops = (node.target for node in ast.walk(statement) if isinstance(node, ast.comprehension))
    return {node.id for target in loops for node in stored(target, ast.Name)}


def stored(tree, kind):
    return (node for node in ast.walk(tree) if isinstance(node, kind) and isinstance(node.ctx, ast.Store))


def members_of(cls):
    """Methods, fields, and the attributes that its methods set."""
    members = set()
    for base in filter(is_ours, cls.__mro__):
        for definition in syntax_of(base).body:
            members |= bound_names(definition)
            members |= {node.attr for node in stored(definition, ast.Attribute) if is_self(node.value)}
    return members


def is_self(node):
    return isinstance(node, ast.Name) and node.id == "self"


def signature_of(value):
    is_called = (
        callable(value) and is_ours(value) and (inspect.isroutine(inspect.unwrap(value)) or has_init(value))
    )
    return spelled(value) if is_called else None


def spelled(value):
    """Without annotations, and with `...` for a default that is no literal."""
    parameters = [
        parameter.replace(annotation=parameter.empty, default=literal(parameter.default))
        for parameter in inspect.signature(value).parameters.values()
    ]
    text = str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")
    return f"async {text}" if inspect.iscoroutinefunction(value) else text


def has_init(value):
    if not inspect.isclass(value):
        return False
    is_record = dataclasses.is_dataclass(value) or hasattr(value, "model_fields") or hasattr(value, "_fields")
    return is_record or (is_ours(value.__init__) and not getattr(value, "_is_protocol", False))


def literal(default):
    plain = default is inspect.Parameter.empty or type(default) in (type(None), bool, int, float, str, bytes)
    return default if plain and default != float("inf") else ...


def commands(command, path):
    """For each command, its flags and arguments, with whether each is required and what it takes."""
    context = click.Context(command)
    yield path, {name: takes(p) for p in command.params for name in (*p.opts, *p.secondary_opts)}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def takes(parameter):
    return {
        "required": parameter.required,
        "values": 0 if getattr(parameter, "is_flag", False) else parameter.nargs,
        "choices": list(getattr(parameter.type, "choices", ())),
    }


def command_lines():
    programs = {
        "corellium-mcp": importlib.import_module("corellium_mcp.cli").group,
        "corellium-eval": importlib.import_module("corellium_eval.cli").main,
    }
    return {path: flags for name, program in programs.items() for path, flags in commands(program, name)}


def tool_schemas():
    from corellium_mcp.tools import TOOLS

    return {
        tool.name: {
            "required": tool.input_schema.get("required", []),
            "properties": {
                name: {key: value for key, value in schema.items() if key != "description"}
                for name, schema in tool.input_schema["properties"].items()
            },
        }
        for tool in TOOLS
    }


def script_members():
    from corellium_spec.catalog import load_catalog
    from corellium_spec.wrappers import load_wrappers

    return {
        "wrappers": {wrapper.name: wrapper.signature for wrapper in load_wrappers()},
        "api": {member: operation.key for member, operation in load_catalog().by_member.items()},
    }


def setting_names():
    from corellium_mcp.settings.names import NAMES

    return sorted(NAMES)


if __name__ == "__main__":
    whole = {
        "python": python_names(),
        "commands": command_lines(),
        "settings": setting_names(),
        "tools": tool_schemas(),
        "scripts": script_members(),
    }
    print(json.dumps(whole, indent=1))
