import pytest

from corellium_mcp.search import Search, engine
from corellium_mcp.settings.model import SearchSettings
from corellium_spec.catalog import load_catalog


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A loaded machine must not turn a test of Meilisearch into a test of the fallback."""
    monkeypatch.setattr(engine, "BUILD_PATIENCE", 90)
    monkeypatch.setattr(engine, "SEARCH_PATIENCE", 30)
    monkeypatch.setattr("corellium_mcp.search.meili.REQUEST_SECONDS", 30)


@pytest.fixture(scope="session")
def catalog():
    return load_catalog()


@pytest.fixture(scope="session")
def embedded(catalog):
    return Search(catalog, SearchSettings())


@pytest.fixture(scope="session")
def on_meilisearch(catalog, meilisearch):
    return Search(catalog, meilisearch.settings)


@pytest.fixture(params=["embedded", "on_meilisearch"])
def search(request):
    """Each engine in turn."""
    search = request.getfixturevalue(request.param)
    yield search
    assert search.outages == 0
