"""The generator, against Corellium's installed PyPI client."""

import pytest

from corellium_spec.catalog import BUILT_IN_FACTS, catalog_from_openapi, load_catalog
from corellium_spec.model import Effect
from corellium_spec.typescript import example, signature
from scripts.generate_catalog import client_document, generate

# Importing the client's 700 models is slow, so one worker should do it.
pytestmark = pytest.mark.xdist_group("corellium-client")


def test_the_built_in_facts_are_up_to_date():
    stale = BUILT_IN_FACTS.read_text(encoding="utf-8") != generate()
    assert not stale, "Run `python scripts/generate_catalog.py`."


def test_the_real_v3_routes_arrive_unreviewed():
    catalog = catalog_from_openapi(client_document(("/v1/", "/v2/", "/v3/")))
    unreviewed = [operation for operation in catalog.operations if not operation.reviewed]

    assert len(unreviewed) == 282
    assert len(catalog.by_member) == len(catalog.operations) == len(load_catalog().operations) + 282
    for operation in unreviewed:
        assert operation.path.startswith("/v3/")
        assert operation.effect is (Effect.READ if operation.method == "GET" else Effect.DESTRUCTIVE)
        assert operation.member in signature(operation, catalog)
        assert operation.member in example(operation, catalog)
