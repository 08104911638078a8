"""No schema has a field that the guard should know of and its review leaves out."""

import json
import re

import pytest

from corellium_bridge.masking import MASK, Masker
from corellium_spec._kinds import ID_LIKE, OWNERS
from corellium_spec.catalog import catalog_from_openapi, load_catalog
from corellium_spec.model import Effect

CODE_LIKE = re.compile(r"script|^(cmd|command|source|code|shell|exec|eval)$|patch(es)?$|frida", re.IGNORECASE)
SECRET_LIKE = re.compile(
    r"token|password|passphrase|secret|key|hash|code$|credential|webhook|cookie|jwt|^info$|payload",
    re.IGNORECASE,
)
NO_SECRETS = {"authorizedKeys", "cdHashes", "invoicedPublishableKey", "stripePublicKey"}
HASH_OF_FEATURE_FLAGS = "/v3/hypertune/"


@pytest.fixture(scope="module", params=["built in", "7.11.0"])
def catalog(request):
    if request.param == "built in":
        return load_catalog()
    return catalog_from_openapi(json.loads(request.getfixturevalue("openapi_document").read_bytes()))


def fields(schema, catalog, path=(), seen=()):
    """The path and the type of each value that is no record. A list stands for its items."""
    if (reference := schema.get("$ref")) and reference in seen:
        return
    schema, seen = catalog.resolve(schema), (*seen, reference)
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    for part in parts + ([schema["items"]] if "items" in schema else []):
        yield from fields(part, catalog, path, seen)
    for name, part in schema.get("properties", {}).items():
        yield from fields(part, catalog, (*path, name), seen)
    if path and not parts and not schema.keys() & {"items", "properties"}:
        yield path, schema


def arguments(operation, catalog):
    whole = {"properties": {each.name: each.schema for each in operation.parameters}}
    for schema in (whole, operation.body.schema if operation.body else {}):
        for path, each in fields(schema, catalog):
            if each.get("type") != "boolean" and "enum" not in each:
                yield path[-1], each


def test_every_argument_that_looks_like_an_id_or_like_code_is_classified(catalog):
    owners = {name.lower() for name, _ in OWNERS}
    looked_at, unclassified = 0, set()
    for operation in catalog.operations:
        known = {*operation.traits.names, *(rule.argument for rule in operation.traits.raises), *owners}
        for name, schema in arguments(operation, catalog):
            is_code = CODE_LIKE.search(name.replace("escription", ""))
            if is_code or ID_LIKE.search(name) or schema.get("format") == "uuid":
                looked_at += 1
                if name.lower() not in known:
                    unclassified.add((operation.key, name))
    assert sorted(unclassified) == []
    assert looked_at > 200


def test_code_is_never_sent_as_an_ordinary_write(catalog):
    for operation in catalog.operations:
        raised = {rule.argument for rule in operation.traits.raises if rule.to == "exec"}
        code = {name for name, kind in operation.traits.names.items() if kind in ("code", "command")}
        assert operation.effect is Effect.EXEC or code <= raised, operation.key


def test_every_reply_field_that_looks_like_a_secret_is_masked_or_known_to_be_none(catalog):
    looked_at, passed = 0, set()
    for operation in catalog.operations:
        for path, schema in () if operation.traits.sealed else fields(operation.response or {}, catalog):
            if SECRET_LIKE.search(path[-1]) and schema.get("type") not in ("boolean", "integer", "number"):
                looked_at += 1
                reply = "the value"
                for name in reversed(path):
                    reply = {name: reply}
                is_masked = MASK in json.dumps(Masker("t").fields(reply, operation))
                if not (is_masked or path[-1] in NO_SECRETS or HASH_OF_FEATURE_FLAGS in operation.path):
                    passed.add((".".join(path[-2:]), operation.key))
    assert sorted(passed) == []
    assert looked_at > 50


def test_what_one_operation_leaves_running_another_ends():
    traits = [operation.traits for operation in load_catalog().operations]
    left = {each.leaves.what for each in traits if each.leaves}
    assert {what for each in traits for what in each.ends} == left | {"all"}
