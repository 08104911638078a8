"""Signatures, and corellium.d.ts as Deno's compiler sees it."""

import json
import os
import subprocess

import pytest
from deno import find_deno_bin

from corellium_spec.catalog import catalog_from_openapi, load_catalog
from corellium_spec.model import Catalog
from corellium_spec.typescript import declarations, example, render_type, signature

CATALOG = load_catalog()
USAGE = """
const [device] = await corellium.api.instances.list();
const instanceId: string = device.id;
await corellium.api.instances.stop({ instanceId, soft: true });
await corellium.api.instances.stop({ instanceId, body: { soft: true, unlisted: 1 } });
await corellium.api.instances.input({ instanceId, body: [{ text: "hello" }] });
const shot = await corellium.api.instances.screenshot({ instanceId, format: "png" });
await artifacts.show(shot);
await corellium.api.agent.uploadFile({ instanceId, filePath: "/tmp/a", body: shot });
const output: string = (await corellium.api.agent.shell({ instanceId, cmd: "id" })).output;
console.log(output);
// @ts-expect-error: a required parameter is missing
await corellium.api.instances.get({});
// @ts-expect-error: not one of the formats
await corellium.api.instances.screenshot({ instanceId, format: "gif" });
// @ts-expect-error: a required field is missing
await corellium.api.instances.create({ flavor: "ranchu" });
// @ts-expect-error: no such member
await corellium.api.instances.lsit();
"""


def assert_compiles(folder, catalog, script):
    (folder / "corellium.d.ts").write_text(declarations(catalog))
    (folder / "script.ts").write_text(f'/// <reference types="./corellium.d.ts" />\n{script}')
    # Once more as a .ts file, since Deno does not look for errors inside a .d.ts.
    (folder / "inline.ts").write_text(declarations(catalog))
    checked = subprocess.run(
        [find_deno_bin(), "check", "--no-config", "--no-lock", "--no-remote", "script.ts", "inline.ts"],
        cwd=folder,
        env={**os.environ, "DENO_DIR": str(folder / "cache"), "NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stderr[:4000]


def test_the_built_in_declarations_accept_good_calls_and_reject_bad_ones(tmp_path):
    assert_compiles(tmp_path, CATALOG, USAGE)


def test_the_real_documents_declarations_do_too(tmp_path, openapi_document):
    assert_compiles(tmp_path, catalog_from_openapi(json.loads(openapi_document.read_bytes())), USAGE)


def test_a_documents_text_stays_text(tmp_path):
    odd = ["plan", "Plan", "Artifact", "string", "9 lives", 'a"b', "*/ oops", "Loop"]
    references = {name: {"$ref": f"#/components/schemas/{name}"} for name in odd}
    schemas = {name: {"enum": [name]} for name in odd} | {"Loop": {"allOf": [references["Loop"]]}}
    content = {"content": {"application/json": {"schema": {"properties": references}}}}
    operation = {
        "tags": ["class"],
        "operationId": "new",
        "summary": "Ends */ early\n@ts-nocheck",
        "parameters": [{"name": name, "in": "query"} for name in ("id", "body", "a-b")],
        "requestBody": content,
        "responses": {"200": content},
    }
    paths = {"/v3/{id}": {"post": operation}}
    catalog = catalog_from_openapi({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}})
    script = """
    const reply = await corellium.api.class.new({ id: "1", "a-b": "2" });
    const pair: ["plan" | undefined, "Plan" | undefined] = [reply.plan, reply.Plan];
    console.log(pair);
    """
    assert_compiles(tmp_path, catalog, script)


@pytest.mark.parametrize(
    "expected",
    [
        "corellium.api.status.ready(): null",
        "corellium.api.agent.ready({instanceId: string}): {ready: boolean}",
        "corellium.api.instances.list({name?: string, returnAttr?: string[]}): object[]",
        "corellium.api.instances.stop({instanceId: string, body?: {soft?: boolean}}): null",
        "corellium.api.agent.downloadFile({instanceId: string, filePath: string}): Artifact",
    ],
)
def test_signatures(expected):
    member = expected.removeprefix("corellium.api.").partition("(")[0]
    assert signature(CATALOG.by_member[member], CATALOG) == expected


def test_depth_counts_objects():
    inner = {"properties": {"a-b": {"enum": ["x", "y"]}}, "required": ["a-b"]}
    schema = {"properties": {"rows": {"type": "array", "items": inner, "nullable": True}}}

    assert [render_type(schema, CATALOG, depth) for depth in (0, 1, 2)] == [
        "object",
        "{rows?: object[]}",
        '{rows?: {"a-b": "x" | "y"}[]}',
    ]


def test_a_type_that_unfolds_without_end_stays_bounded():
    def wide(level):
        return {"properties": {f"f{n}": {"$ref": f"#/components/schemas/S{level + 1}"} for n in range(100)}}

    catalog = Catalog((), {f"S{level}": wide(level) for level in range(500)})
    assert len(render_type(wide(0), catalog, depth=1000)) < 30_000


def test_an_example_finds_its_target_by_name_and_says_what_it_needs():
    assert example(CATALOG.by_member["instances.delete"], CATALOG).splitlines() == [
        "// Needs allow_destructive.",
        'const { id: instanceId } = await corellium.instances.find("iphone-spare");',
        "return await corellium.api.instances.delete({ instanceId });",
    ]
