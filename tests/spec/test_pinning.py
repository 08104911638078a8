"""Pinning a pulled spec."""

import errno
import json
import os

import pytest

from corellium_spec.catalog import SpecError, catalog_from_openapi, load_catalog
from corellium_spec.pinning import Drift, drift, pin

TOKEN = "0123456789abcdef" * 6


def document(*paths, **operation):
    return {"openapi": "3.0.3", "paths": {path: {"get": operation} for path in paths}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "spec.json"


def test_without_a_pin_the_built_in_catalog_is_in_force(path):
    assert load_catalog(path) is load_catalog()


def test_a_pin_gives_what_its_document_gives(path, openapi_document):
    real = json.loads(openapi_document.read_bytes())
    change = pin(real, path)

    assert load_catalog(path) == catalog_from_openapi(real)
    assert change.added == ()
    assert len([key for key in change.removed if " /v3/" not in key]) == 17
    assert "GET /v1/extensions" in change.removed


def test_drift_is_measured_against_the_pin_in_force(path):
    pin(document("/v1/projects", "/v3/old", "/v3/kept/{id}"), path)
    newer = document("/v1/projects", "/v3/new", "/v3/kept/{renamed}")
    expected = Drift(added=("GET /v3/new",), removed=("GET /v3/old",))

    assert drift(newer, load_catalog(path)) == expected
    assert pin(newer, path) == expected
    assert pin(newer, path) == Drift((), ())


def test_a_broken_document_leaves_the_old_pin(path):
    pin(document("/v3/old"), path)
    with pytest.raises(SpecError, match="cannot be used"):
        pin({"error": "Forbidden"}, path)
    assert "GET /v3/old" in load_catalog(path).by_key


def test_a_full_disk_leaves_the_old_pin_and_no_draft(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    pin(document("/v3/old"), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SpecError, match="No space left"):
        pin(document("/v3/new"), path)

    assert "GET /v3/old" in load_catalog(path).by_key
    assert list(path.parent.iterdir()) == [path]


def test_prose_servers_and_examples_are_not_stored(path):
    schema = {"type": "string", "default": TOKEN, "example": TOKEN, "description": TOKEN}
    leaky = document("/v3/a", description=TOKEN, parameters=[{"name": "t", "in": "query", "schema": schema}])
    pin({**leaky, "servers": [{"url": f"https://example.com/?t={TOKEN}"}]}, path, secrets=[TOKEN])
    assert TOKEN[:16] not in path.read_text()


@pytest.mark.parametrize("summary", [TOKEN, "x" * 160 + TOKEN])
def test_facts_that_hold_the_token_are_refused(path, summary):
    with pytest.raises(SpecError, match="holds the API token") as raised:
        pin(document("/v3/a", summary=summary), path, secrets=[TOKEN])
    assert TOKEN not in str(raised.value)
    assert not path.exists()


def test_an_error_does_not_quote_the_token(path):
    with pytest.raises(SpecError, match="not a plain path") as raised:
        pin(document(f"/v3/a?token={TOKEN}"), path, secrets=[TOKEN])
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: b"\xff\xfe\x00", "damaged"),
        (lambda data: b"[]", "damaged"),
        (lambda data: data.replace(b"/v3/old", b"/v3/odd"), "checksum"),
        (lambda data: data.replace(b'"version":1', b'"version":2'), "format version 2"),
    ],
)
def test_a_bad_pin_says_how_to_mend_it_and_a_pull_does(path, damage, complaint):
    pin(document("/v3/old"), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SpecError, match=rf"{path.name} .*{complaint}.*spec pull"):
        load_catalog(path)

    assert pin(document("/v3/new"), path).added == ("GET /v3/new",)
    assert "GET /v3/new" in load_catalog(path).by_key


def test_a_pin_that_cannot_be_read_is_not_passed_over(tmp_path):
    with pytest.raises(SpecError, match="cannot be read"):
        load_catalog(tmp_path)
