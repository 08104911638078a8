"""Generates the built-in facts from Corellium's PyPI client: `python scripts/generate_catalog.py`.

The client was itself generated from OpenAPI. This turns it back into a document that has no prose, and
reads that as a pulled one would be read. No method of the client is called, so nothing is contacted.
"""

import ast
import enum
import importlib
import inspect
import pkgutil
import re
import types
import typing
from collections.abc import Iterator
from datetime import date, datetime
from importlib.metadata import version
from typing import Any
from uuid import UUID

from pydantic import BaseModel, SecretStr

from corellium_spec import facts
from corellium_spec.catalog import BUILT_IN_FACTS
from corellium_spec.model import REF_PREFIX
from corellium_spec.openapi import read_openapi

Json = dict[str, Any]

CLIENT = "corellium-api-client"
BUILT_IN_VERSIONS = ("/v1/", "/v2/", "/v3/")
BINARY: Json = {"type": "string", "format": "binary"}
PRIMITIVES: dict[object, Json] = {
    str: {"type": "string"},
    UUID: {"type": "string"},
    SecretStr: {"type": "string"},
    date: {"type": "string"},
    datetime: {"type": "string", "format": "date-time"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    bytes: BINARY,
    bytearray: BINARY,
    object: {"type": "object"},
    Any: {},
}
ARGUMENT = re.compile(r"_(path|query|header|form)_params(?:\['(.+)'\] = |\.append\(\('(.+)', )(\w+)")
FILE_ARGUMENT = re.compile(r"_files\['(.+)'\] = (\w+)")
ROUTE = re.compile(r"method='(\w+)',\s+resource_path='([^']+)'")


class Schemas:
    """Turns the client's annotations into JSON Schema, and collects the named ones."""

    def __init__(self) -> None:
        self.named: dict[str, Json] = {}

    def of(self, annotation: Any) -> Json:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Annotated:
            return self.of(arguments[0])
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments)
        if origin is list:
            return {"type": "array", "items": self.of(arguments[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        if origin is tuple:
            return BINARY  # A file with its name.
        if annotation in PRIMITIVES:
            return PRIMITIVES[annotation]
        return self._reference(annotation)

    def of_text(self, text: str) -> Json:
        """For the names in the client's tables of replies, such as `List[Project]`."""
        if match := re.fullmatch(r"Optional\[(.+)\]", text):
            return {**self.of_text(match[1]), "nullable": True}
        if match := re.fullmatch(r"List\[(.+)\]", text):
            return {"type": "array", "items": self.of_text(match[1])}
        if match := re.fullmatch(r"Dict\[str, (.+)\]", text):
            return {"type": "object", "additionalProperties": self.of_text(match[1])}
        builtin = {getattr(kind, "__name__", ""): kind for kind in PRIMITIVES}
        return self.of(builtin.get(text) or getattr(importlib.import_module("corellium.models"), text))

    def _union(self, arguments: tuple[Any, ...] | list[Any]) -> Json:
        choices: list[Json] = []
        for argument in arguments:
            if argument is not types.NoneType and (schema := self.of(argument)) not in choices:
                choices.append(schema)
        if BINARY in choices:
            return BINARY
        if PRIMITIVES[float] in choices and PRIMITIVES[int] in choices:
            choices.remove(PRIMITIVES[int])
        return choices[0] if len(choices) == 1 else {"anyOf": choices}

    def _reference(self, model: type) -> Json:
        name = model.__name__
        if name not in self.named:
            self.named[name] = {}  # Lets a model refer to itself.
            self.named[name] = self._definition(model)
        return {"$ref": REF_PREFIX + name}

    def _definition(self, model: type) -> Json:
        if issubclass(model, enum.Enum):
            values = [member.value for member in model]
            return {**self.of(type(values[0])), "enum": values}
        if not issubclass(model, BaseModel):
            raise TypeError(f"The client uses a type that this script does not know: {model}")
        if "actual_instance" in model.model_fields:
            fields = model.model_fields.items()
            return self._union([field.annotation for name, field in fields if name.endswith("_validator")])
        return self._object(model)

    def _object(self, model: type[BaseModel]) -> Json:
        source = inspect.getsource(inspect.getmodule(model) or model)
        properties, required = {}, []
        for name, field in model.model_fields.items():
            if name == "additional_properties":
                continue
            schema = with_enum(self.of(field.annotation), name, source)
            if schema == BINARY:
                schema = PRIMITIVES[str]  # Inside JSON, bytes travel as base64.
            if f'self.{name} is None and "{name}" in self.model_fields_set' in source:
                schema = {**schema, "nullable": True}
            properties[field.alias or name] = schema
            if field.is_required():
                required.append(field.alias or name)
        return {"type": "object", "properties": properties, "required": required}


def with_enum(schema: Json, field: str, source: str) -> Json:
    """The client keeps a field's allowed values only in the code of its validator."""
    match = re.search(rf"def {field}_validate_enum\(.*?not in set\((\[.*?\])\):", source, re.DOTALL)
    if match is None:
        return schema
    values = ast.literal_eval(match[1])
    if schema.get("type") == "array":
        return {**schema, "items": {**schema["items"], "enum": values}}
    return {**schema, "enum": values}


def client_methods() -> Iterator[tuple[Any, Any]]:
    """Each public method of the client, with the private one that builds its request."""
    package = importlib.import_module("corellium.api")
    for found in pkgutil.iter_modules(package.__path__, "corellium.api."):
        for api in vars(importlib.import_module(found.name)).values():
            if inspect.isclass(api) and api.__module__ == found.name:
                for name, serializer in vars(api).items():
                    if match := re.fullmatch(r"_(\w+)_serialize", name):
                        yield inspect.unwrap(getattr(api, match[1])), serializer


def media_types(source: str, selector: str) -> list[str]:
    match = re.search(rf"select_header_{selector}\(\s*(\[.*?\])", source, re.DOTALL)
    return ast.literal_eval(match[1]) if match else []


def describe(method: Any, source: str, schemas: Schemas) -> Json:
    """The OpenAPI operation behind a method. `source` is the code that builds its request."""
    arguments = inspect.signature(method, eval_str=True).parameters

    def typed(variable: str) -> Json:
        argument = arguments[variable]
        return {"required": argument.default is argument.empty, "schema": schemas.of(argument.annotation)}

    parameters, form = [], {}
    for location, key, appended, variable in ARGUMENT.findall(source):
        if location == "form":
            form[appended] = typed(variable)
        elif variable != "self" and not variable.startswith("_") and variable in arguments:
            parameters.append({"name": key or appended, "in": location, **typed(variable)})
    form |= {name: typed(variable) for name, variable in FILE_ARGUMENT.findall(source)}
    raw = next((name for name in re.findall(r"_body_params = (\w+)", source) if name in arguments), None)
    first, *rest = method.__name__.split("_")
    operation: Json = {
        "operationId": first + "".join(word.capitalize() for word in rest),
        "parameters": parameters,
        "responses": responses(method, media_types(source, "accept"), schemas),
    }
    if operation["operationId"].startswith("v3"):
        # The client has a module for each tag. Pulled specs named v3's members by their tags.
        operation["tags"] = [method.__module__.rpartition(".")[2].removesuffix("_api")]
    if raw or form:
        body = typed(raw) if raw else form_body(form)
        content = {name: {"schema": body["schema"]} for name in media_types(source, "content_type")}
        operation["requestBody"] = {"required": body["required"], "content": content}
    return operation


def form_body(fields: dict[str, Json]) -> Json:
    required = [name for name, field in fields.items() if field["required"]]
    properties = {name: field["schema"] for name, field in fields.items()}
    return {"required": bool(required), "schema": {"properties": properties, "required": required}}


def responses(method: Any, accepted: list[str], schemas: Schemas) -> Json:
    described: Json = {}
    for status, name in re.findall(r"""'(2\w\w)': (?:None|"(.+)"),""", inspect.getsource(method)):
        schema = schemas.of_text(name) if name else None
        # The client lists the media types of errors too, which are JSON.
        offered = [each for each in accepted if each != "application/json"] or accepted
        described[status] = {"content": {each: {"schema": schema} for each in offered} if schema else {}}
    return described


def client_document(prefixes: tuple[str, ...] = BUILT_IN_VERSIONS) -> Json:
    """An OpenAPI document of the client's routes that start with one of `prefixes`."""
    schemas = Schemas()
    paths: dict[str, Json] = {}
    for method, serializer in client_methods():
        source = inspect.getsource(serializer)
        verb, path = ROUTE.findall(source)[0]
        if path.startswith(prefixes):
            paths.setdefault(path, {})[verb.lower()] = describe(method, source, schemas)
    return {
        "openapi": "3.0.3",
        "info": {"title": CLIENT, "version": version(CLIENT)},
        "paths": paths,
        "components": {"schemas": schemas.named},
    }


def generate() -> str:
    return facts.dumps(read_openapi(client_document()))


if __name__ == "__main__":
    BUILT_IN_FACTS.write_text(generate(), encoding="utf-8")
    print(f"Wrote {BUILT_IN_FACTS}")
