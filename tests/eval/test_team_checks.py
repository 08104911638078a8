"""That each verdict of the team's benchmark and each check of its soak can fail."""

from collections import Counter
from copy import deepcopy

import pytest

from corellium_eval.team._bench import Plan, flood_result, steady_result, tokens_result
from corellium_eval.team._checks import Evidence, Job, problems_in
from corellium_eval.team._load import Timings
from corellium_eval.team._replicas import Member
from corellium_sim.records import RequestRecord

PUT, DELETE = ("PUT", "/files/a"), ("DELETE", "/files/a")
PLAN = Plan(2, 1, 1, 60, 1, "gvisor", None, 2, 0)
MEMBERS = [Member(name, [], name, f"{name}-token") for name in ("first", "second")]


def sound_evidence():
    changes = [{"method": method, "path": path, "status": 204} for method, path in (PUT, DELETE)]
    reply = {"run_id": "run", "status": "done", "changes": changes}
    audit = [
        {"event": event, "run": "run", "operation": f"{method} /files/{{name}}", "path": path}
        for event in ("intent", "call")
        for method, path in (PUT, DELETE)
    ]
    job = Job("job", "token", [PUT, DELETE], replies=[reply])
    records = {"run": [deepcopy(reply), deepcopy(reply)], "rerun": [deepcopy(reply)]}
    return Evidence([job], [(PUT, "token"), (DELETE, "token")], records, audit, [], None)


def end_as(evidence, **ending):
    for reply in (*evidence.jobs[0].replies, *evidence.records["run"]):
        reply.update(ending)


UNKNOWN_RUN = {"status": "failed", "error": "This server knows no run", "changes": []}
DOCTORED = {
    "arrived 2 times": lambda it: it.arrivals.append((PUT, "token")),
    "is in no script": lambda it: it.arrivals.append((("PUT", "/files/b"), "token")),
    "bore another's token": lambda it: vars(it.jobs[0]).update(token="other"),
    "DELETE /files/a has 0 `intent`": lambda it: it.audit.pop(1),
    "has 0 `call`": lambda it: it.audit.pop(),
    "has 2 `call`": lambda it: it.audit.append(it.audit[-1]),
    "PUT /files/a has 0 `intent`": lambda it: it.audit[0].update(run="rerun"),
    "is missing from its run's changes": lambda it: it.records["run"][1]["changes"].pop(),
    "a reply that lacks DELETE": lambda it: it.jobs[0].replies[0]["changes"].pop(),
    "had 2 runs": lambda it: it.jobs[0].replies.append({"run_id": "rerun"}),
    "had 0 runs": lambda it: it.jobs[0].replies.clear(),
    "never ended for its client": lambda it: it.jobs[0].replies[0].update(status="running"),
    "has no record that has ended: running": lambda it: it.records["run"][1].update(status="running"),
    "has no record that has ended: This server": lambda it: it.records["run"].append(UNKNOWN_RUN),
    "is recorded as failed": lambda it: it.records["run"][0].update(status="failed"),
    "ended as failed, not done": lambda it: end_as(it, status="failed"),
    "ended as done, not interrupted": lambda it: vars(it.jobs[0]).update(must_end="interrupted"),
    "is done, though a write never arrived": lambda it: it.arrivals.pop(),
    "with status 204, which never arrived": lambda it: it.arrivals.pop(0),
    "The artifact is gone": lambda it: it.unreadable.append("The artifact is gone"),
    "audit verify: broken": lambda it: vars(it).update(chain_fault="broken"),
}


@pytest.mark.parametrize("words", DOCTORED)
def test_each_fault_of_a_soak_is_noticed(words):
    evidence = sound_evidence()
    assert problems_in(evidence) == []
    DOCTORED[words](evidence)
    assert words in "\n".join(problems_in(evidence))


def test_a_killed_replicas_run_may_list_a_write_that_never_left():
    evidence = sound_evidence()
    vars(evidence.jobs[0]).update(must_end="interrupted", near_kill=True)
    del evidence.audit[2:]
    evidence.arrivals.pop()
    changes = [{"method": method, "path": path, "status": "unknown"} for method, path in (PUT, DELETE)]
    end_as(evidence, status="failed", interrupted=True, changes=changes)
    assert problems_in(evidence) == []


def missed(result):
    return [verdict.subject for verdict in result.verdicts if not verdict.met]


def test_the_steady_load_must_have_no_error_and_stay_near_stdio():
    assert missed(steady_result(PLAN, Timings([20, 30, 900]), [10])) == []
    assert missed(steady_result(PLAN, Timings([20, 31, 900]), [10])) == ["median against stdio"]
    assert missed(steady_result(PLAN, Timings([20], Counter(refused=1)), [10])) == ["errors"]


def test_a_flood_must_be_one_and_starve_nobody():
    many = Counter(running=20)
    assert missed(flood_result("", Timings([20, 9000]), many)) == []
    assert missed(flood_result("", Timings([20, 20, 11_000]), many)) == ["the others' slowest run"]
    assert missed(flood_result("", Timings([20], Counter(refused=1)), many)) == ["the others' errors"]
    assert missed(flood_result("", Timings([20]), Counter(refused=99))) == ["the flooder's runs"]


def test_a_call_with_another_persons_token_is_noticed():
    def judged(*tokens):
        requests = [
            RequestRecord("GET", "/", None, {"name": member.subject}, {"authorization": f"Bearer {token}"})
            for member, token in zip(MEMBERS, tokens, strict=False)
        ]
        return missed(tokens_result(MEMBERS, Timings([1]), requests))

    assert judged("first-token", "second-token") == []
    assert judged("first-token") == ["people whose call bore their token"]
    assert judged("first-token", "first-token") == ["people whose call bore their token", "other calls"]
