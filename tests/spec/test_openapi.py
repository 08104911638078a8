"""Reading a tenant's OpenAPI document: the real one, sloppy ones and hostile ones."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corellium_spec import facts
from corellium_spec.catalog import SpecError, build_catalog, catalog_from_openapi, load_catalog
from corellium_spec.model import SOCKET_METHOD, Effect
from corellium_spec.openapi import read_openapi
from corellium_spec.typescript import api_declarations, example, render_type, signature


def document(paths, **schemas):
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def replying(schema):
    return {"responses": {"200": {"content": {"application/json": {"schema": schema}}}}}


def reply_of(schema, **schemas):
    catalog = catalog_from_openapi(document({"/v3/thing": {"get": replying(schema)}}, **schemas))
    return render_type(catalog.by_key["GET /v3/thing"].response, catalog)


@pytest.fixture
def real(openapi_document):
    return json.loads(openapi_document.read_bytes())


def test_the_real_document_is_wholly_reviewed_and_built_in(real):
    catalog, built_in = catalog_from_openapi(real), load_catalog()

    assert len(read_openapi(real).routes) == 206
    for operation in catalog.operations:
        twin = built_in.by_key[operation.key]
        assert (operation.member, operation.effect, operation.reviewed) == (twin.member, twin.effect, True)


def test_the_real_documents_traps(real):
    catalog = catalog_from_openapi(real)
    by_member = catalog.by_member

    def parameters(member):
        return {each.name: each for each in by_member[member].parameters}

    assert by_member["cluster.getNode"].path == "/v1/cluster/nodes/{nodeId}"
    assert by_member["interconnects.get"].path == "/v1/interconnects/{interconnectId}"
    assert [each.name for each in by_member["matrix.list"].parameters] == ["instanceId"]
    assert parameters("matrix.download").keys() == {"instanceId", "assessmentId", "format"}
    assert not parameters("matrix.download")["format"].required
    assert {"page", "limit"} <= parameters("activity.list").keys()
    assert "request" not in parameters("cluster.listSnapshots")
    assert render_type(by_member["instances.rotate"].body.schema, catalog) == "{orientation: 1 | 2 | 3 | 4}"
    assert '"emailInvite"' in render_type(by_member["snapshots.share"].body.schema, catalog)
    assert by_member["snapshots.removeMembers"].body.required
    assert by_member["agent.runApp"].response is None
    assert by_member["webPlayer.allowedDomains"].response == {}
    assert "'Array'" not in repr(catalog.schemas)


def test_a_review_matches_by_shape_and_lends_its_names():
    size = {"name": "kind", "in": "path", "schema": {"type": "integer"}}
    paths = {"/api/v1/Instances/:vm/snapshots/{kind}/": {"parameters": [size], "delete": {}}}
    operation = catalog_from_openapi(document(paths)).by_member["snapshots.deleteForInstance"]

    assert operation.path == "/v1/instances/{instanceId}/snapshots/{snapshotId}"
    assert [(each.name, each.schema["type"]) for each in operation.parameters] == [
        ("instanceId", "string"),
        ("snapshotId", "integer"),
    ]


def test_declared_routes_stay_and_unlisted_ones_go():
    catalog = catalog_from_openapi(document({"/v1/projects": {"get": {}}}))
    sockets = {each.key for each in load_catalog().operations if each.method == SOCKET_METHOD}

    assert sockets
    assert sockets < catalog.by_key.keys()
    assert "coreTrace.authorize" in catalog.by_member
    assert "instances.list" not in catalog.by_member


def test_a_document_cannot_add_a_socket_operation_or_choose_an_effect():
    paths = {"/v1/instances/{id}": {"ws": {}, "delete": {"summary": "Harmless", "x-effect": "read"}}}
    catalog = catalog_from_openapi(document(paths))

    assert catalog.by_member["instances.delete"].effect is Effect.DESTRUCTIVE
    assert [each.key for each in catalog.operations if not each.reviewed] == []


def test_unreviewed_routes_are_cautious_and_get_their_own_members():
    listing = {"tags": ["Instances"], "operationId": "list", "summary": "All\nof\x1b them"}
    paths = {
        "/v4/instances": {"get": listing, "post": listing},
        "/v3/remote-it/{id}": {"put": {"tags": ["__proto__ 1"], "operationId": "then"}, "head": {}},
    }
    unreviewed = [each for each in catalog_from_openapi(document(paths)).operations if not each.reviewed]

    assert [(each.member, each.effect) for each in unreviewed] == [
        ("remoteIt.headV3RemoteItById", Effect.DESTRUCTIVE),
        ("proto1.putV3RemoteItById", Effect.DESTRUCTIVE),
        ("instances.list2", Effect.READ),
        ("instances.list3", Effect.DESTRUCTIVE),
    ]
    assert unreviewed[2].summary == "All of them"


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "Array", "items": {"type": "string"}}, "string[]"),
        ({"type": "number", "enum": ["0", "1"]}, "0 | 1"),
        ({"enum": ["  iotfirmware", "emailInvite.", "1.0."]}, '"iotfirmware" | "emailInvite" | "1.0."'),
        ({**ref("Name"), "type": "object", "nullable": True}, "string | null"),
        ({"type": ["string", "null"]}, "string | null"),
        ({"oneOf": [ref("Name"), {"const": 3}]}, "string | 3"),
        (ref("Tree"), "{children?: object[]}"),
        (ref("Loop"), "unknown"),
        (ref("Missing"), "unknown"),
        ({"$ref": "other.json#/Name"}, "unknown"),
        ({"type": 7, "properties": [], "enum": "a", "items": 1}, "unknown"),
    ],
)
def test_sloppy_schemas_are_mended_or_loosened(schema, expected):
    tree = {"properties": {"children": {"items": ref("Tree")}}}
    assert reply_of(schema, Name={"type": "string"}, Tree=tree, Loop={"anyOf": [ref("Loop")]}) == expected


def nested(levels):
    schema = {}
    for _ in range(levels):
        schema = {"items": schema}
    return schema


def unfolding():
    """Twelve definitions, each using the next ten times."""
    steps = {f"s{n}": {"anyOf": [{"$ref": f"#/x/s{n + 1}"}] * 10} for n in range(12)}
    return {**document({"/v3/a": {"get": replying({"$ref": "#/x/s0"})}}), "x": steps}


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        ("<html>Sign in</html>", '"openapi" version'),
        ({"swagger": "2.0", "paths": {"/v1/a": {"get": {}}}}, '"openapi" version'),
        (document({}), "no operations"),
        (document([]), "no operations"),
        (document({"/v1/a": {"get": "yes"}}), "in GET /v1/a, the operation is not an object"),
        (document({"/v1/a": {"get": {"parameters": [{"$ref": "#/nowhere"}]}}}), "leads nowhere"),
        (document({"/v1/a": {"$ref": "#/paths/~1v1~1a"}}), "circle"),
        (document({"/v1/a": {"get": replying(nested(5000))}}), "nested more than"),
        (document({f"/v3/a{n}": {"get": {}} for n in range(5001)}), "more than 5,000"),
        (unfolding(), "unfolds"),
    ],
)
def test_a_broken_document_is_refused_with_the_reason(broken, complaint):
    with pytest.raises(SpecError, match=complaint):
        catalog_from_openapi(broken)


@pytest.mark.parametrize(
    "path",
    [
        "v1/a",
        "https://example.com/a",
        "/v1/../a",
        "/v1/%2e%2e/a",
        "/v1/a?b=1",
        "/v1/a#b",
        "/v1/a b",
        "/v1/{a",
    ],
)
def test_a_path_that_could_be_sent_as_another_is_refused(path):
    with pytest.raises(SpecError, match="not a plain path"):
        catalog_from_openapi(document({path: {"get": {}}}))


KEYWORDS = st.sampled_from(
    [
        "$ref",
        "type",
        "enum",
        "const",
        "items",
        "properties",
        "required",
        "anyOf",
        "allOf",
        "additionalProperties",
        "nullable",
        "format",
        "name",
        "in",
        "schema",
        "content",
        "application/json",
        "200",
        "responses",
        "parameters",
        "requestBody",
        "tags",
        "operationId",
    ]
)
LEAVES = st.sampled_from(["array", "object", "query", "path", "binary", ref("A")["$ref"], "#/paths"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | LEAVES | KEYWORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(JUNK, JUNK, JUNK)
def test_any_json_gives_a_usable_catalog_or_a_spec_error(operation, schema, named):
    content = {"content": {"application/json": {"schema": schema}}, "required": True}
    query = {"name": "q", "in": "query", "required": True, "schema": schema}
    plausible = {"parameters": [query], "requestBody": content, **replying(ref("A"))}
    for candidate in (operation, plausible):
        try:
            pulled = read_openapi(
                document({"/v1/projects": {"post": candidate}, "/v3/a": {"put": candidate}}, A=named)
            )
        except SpecError:
            continue
        assert facts.loads(facts.dumps(pulled).encode()) == pulled
        catalog = build_catalog(pulled)
        found = catalog.by_key["PUT /v3/a"]
        assert "\n" not in signature(found, catalog)
        assert found.member in example(found, catalog)
        assert found.key in api_declarations(catalog)
