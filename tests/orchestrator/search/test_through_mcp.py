import re

import pytest

import corellium_sim
from tests.support.mcp import connect

pytestmark = pytest.mark.anyio

QUERIES = [
    ("take a screenshot", "operation"),
    ("which ios versions are available", "operation"),
    ("delete snapshot", "operation"),
    ("what apps are installed", "wrapper"),
    ("query a sqlite database", "wrapper"),
    ("free cores in each project", "recipe"),
]


async def test_the_example_in_a_full_entry_runs_as_it_stands(tmp_path):
    with corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as sim:
        async with connect(sim, tmp_path) as client:
            for query, kind in QUERIES:
                entry = await client.search(query, detail="full", kind=kind, limit=1)
                (code,) = re.findall(r"```ts\n(.*?)\n```", entry, re.DOTALL)
                reply = await client.run(code, allow_destructive="allow_destructive" in entry)
                assert reply["ok"], (entry, reply)
            refused = await client.mcp.call_tool("corellium_search", {"query": "x" * 5000})
    assert refused.is_error and "limit is 2,000" in refused.content[0].text
