"""A person's runs: what each did, and the question that one is waiting on."""

import re

from starlette.responses import RedirectResponse, Response

from corellium_bridge._questions import Answer
from corellium_mcp.runs._records import Stored
from corellium_mcp.web._errors import Refusal, not_found
from corellium_mcp.web._file_pages import FILES_A_PAGE
from corellium_mcp.web._visits import Visit

RUNS_A_PAGE = 25
_ANSWERS: dict[str, Answer] = {"yes": "yes", "rest": "yes to the rest", "no": "no"}


async def listing(visit: Visit) -> Response:
    team, person = visit.team, visit.person
    before = visit.request.query_params.get("before")
    if before is not None and not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", before):
        raise not_found()
    records = team.records_of(person)
    runs = await records.history(RUNS_A_PAGE + 1, float(before) if before else None)
    has_token = team.is_demo or person.group.token_file or await team.tokens.entered(person.id)
    return visit.show(
        "runs.html",
        waiting=await records.waiting(),
        runs=runs[:RUNS_A_PAGE],
        older=runs[RUNS_A_PAGE - 1].started if len(runs) > RUNS_A_PAGE else None,
        mcp_url=team.settings.team.mcp_url,
        has_token=has_token,
    )


async def show(visit: Visit) -> Response:
    run = await _own_run(visit)
    files = await visit.team.storage.files(visit.person, run_id=run.run_id, limit=FILES_A_PAGE + 1)
    return visit.show("run.html", run=run, files=files[:FILES_A_PAGE], has_more=len(files) > FILES_A_PAGE)


async def answer(visit: Visit) -> Response:
    run, fields = await _own_run(visit), visit.form.fields
    back = ("Back to the run", f"/runs/{run.run_id}")
    if (given := _ANSWERS.get(fields.get("answer", ""))) is None:
        raise Refusal(400, "Nothing was done", "The form holds no answer.", back)
    if not await visit.team.answer(visit.person, run.run_id, fields.get("question", ""), given):
        text = "That question is no longer open: it has been answered, its time is up, or the run has ended."
        raise Refusal(409, "This answer did not count", text, back)
    return RedirectResponse(back[1], 303)


async def cancel(visit: Visit) -> Response:
    run = await _own_run(visit)
    await visit.team.cancel(visit.person, run.run_id)
    return RedirectResponse(f"/runs/{run.run_id}", 303)


async def _own_run(visit: Visit) -> Stored:
    if (run := await visit.team.records_of(visit.person).load(visit.request.path_params["run_id"])) is None:
        raise not_found()
    return run
