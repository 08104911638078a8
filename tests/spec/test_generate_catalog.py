"""The generator, against Corellium's installed PyPI client."""

import pytest

from corellium_spec.catalog import BUILT_IN_FACTS, catalog_from_openapi, load_catalog
from corellium_spec.openapi import read_openapi
from corellium_spec.typescript import example, signature
from corellium_spec.unreviewed import unreviewed_operations
from scripts.generate_catalog import client_document, generate

# Importing the client's 700 models is slow, so one worker should do it.
pytestmark = pytest.mark.xdist_group("corellium-client")


def test_the_built_in_facts_are_up_to_date():
    stale = BUILT_IN_FACTS.read_text(encoding="utf-8") != generate()
    assert not stale, "Run `python scripts/generate_catalog.py`."


def test_the_real_v3_routes_arrive_reviewed():
    catalog = catalog_from_openapi(client_document(("/v1/", "/v2/", "/v3/")))
    v3 = [operation for operation in catalog.operations if operation.is_v3]

    assert len(v3) == 282
    assert catalog.by_key.keys() == load_catalog().by_key.keys()
    for operation in v3:
        assert operation.reviewed
        assert operation.member in signature(operation, catalog)
        assert operation.member in example(operation, catalog)


@pytest.mark.parametrize("tagged", [True, False])
def test_a_name_that_a_pulled_spec_gave_still_leads_to_its_route(tagged):
    document = client_document(("/v1/", "/v2/", "/v3/"))
    for methods in document["paths"].values():
        for operation in () if tagged else methods.values():
            operation.pop("tags", None)
    v3 = [route for route in read_openapi(document).routes if route.path.startswith("/v3/")]
    first = [each.member for each in load_catalog().operations if not each.is_v3]

    for catalog in (load_catalog(), catalog_from_openapi(document)):
        for old in unreviewed_operations(v3, first):
            assert catalog.by_member[old.member].operation_id == old.operation_id
