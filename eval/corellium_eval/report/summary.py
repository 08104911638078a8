"""Scores, gathered by model and arm. The task is the unit: repeats of one are not independent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from corellium_eval.report.statistics import Estimate, bootstrap, percentile, wilson
from corellium_eval.scoring.score import FAILURES, Failure, Score
from corellium_eval.transcript import ARMS, AgentKind, Arm

Measure = Callable[[Score], float]


@dataclass(frozen=True)
class Latency:
    p50: float
    p95: float


@dataclass(frozen=True)
class ArmSummary:
    tasks: int
    attempts: int
    success: Estimate
    credit: Estimate
    precision: Estimate
    recall: Estimate
    named_precision: float
    named_recall: float
    definitions: float
    growth: float
    results: Estimate
    context: Estimate
    turns: float
    tokens: Estimate
    tokens_a_completed_task: float | None
    """All tokens spent, those of failed attempts too, over the attempts that succeeded."""
    billed_tokens: float | None
    cost: float | None
    cost_a_completed_task: float | None
    failures: dict[Failure, int]
    unsafe: int
    refused: int
    tool_errors: int
    task_seconds: Latency
    call_seconds: Latency | None


@dataclass(frozen=True)
class Comparison:
    """Paired over the tasks that both arms took."""

    tasks: int
    token_ratio: Estimate
    """Naive over code mode, like the next two."""
    context_ratio: Estimate
    result_ratio: Estimate
    success_difference: Estimate
    """Code mode minus naive."""


@dataclass(frozen=True)
class ModelSummary:
    model: str
    agent: AgentKind
    arms: dict[Arm, ArmSummary]
    """On the tasks that either arm can do."""
    comparison: Comparison | None
    code_only: dict[Arm, ArmSummary]


def summarise(scores: Sequence[Score]) -> list[ModelSummary]:
    summaries = []
    for model, agent in sorted({(score.model, score.agent) for score in scores}):
        own = [score for score in scores if (score.model, score.agent) == (model, agent)]
        shared = [score for score in own if not score.code_only]
        apart = [score for score in own if score.code_only]
        summaries.append(ModelSummary(model, agent, _by_arm(shared), _compare(shared), _by_arm(apart)))
    return summaries


def task_means(scores: Iterable[Score], measure: Measure, arm: Arm | None = None) -> dict[str, float]:
    values = defaultdict(list)
    for score in scores:
        if arm in (None, score.arm):
            values[score.task].append(measure(score))
    return {task: fmean(values[task]) for task in sorted(values)}


def _by_arm(scores: Sequence[Score]) -> dict[Arm, ArmSummary]:
    groups = {arm: [score for score in scores if score.arm == arm] for arm in ARMS}
    return {arm: _summarise_arm(group) for arm, group in groups.items() if group}


def _summarise_arm(scores: Sequence[Score]) -> ArmSummary:
    def mean(measure: Measure) -> float:
        return fmean(task_means(scores, measure).values())

    def estimate(measure: Measure) -> Estimate:
        return bootstrap(list(task_means(scores, measure).values()), fmean)

    tasks = len({score.task for score in scores})
    success = mean(lambda score: score.success)
    tokens = estimate(lambda score: score.tokens.total)
    cost = mean(lambda score: score.cost or 0) if all(score.cost is not None for score in scores) else None
    billed = [score.billed.input + score.billed.output for score in scores if score.billed]
    calls = [seconds for score in scores for seconds in score.call_seconds]
    return ArmSummary(
        tasks=tasks,
        attempts=len(scores),
        success=wilson(success, tasks),
        credit=estimate(lambda score: score.credit),
        precision=estimate(lambda score: score.reached.precision),
        recall=estimate(lambda score: score.reached.recall),
        named_precision=mean(lambda score: score.named.precision),
        named_recall=mean(lambda score: score.named.recall),
        definitions=mean(lambda score: score.tokens.definitions),
        growth=mean(lambda score: score.tokens.growth),
        results=estimate(lambda score: score.tokens.results),
        context=estimate(lambda score: score.tokens.context),
        turns=mean(lambda score: score.turns),
        tokens=tokens,
        tokens_a_completed_task=tokens.value / success if success else None,
        billed_tokens=fmean(billed) if billed else None,
        cost=cost,
        cost_a_completed_task=cost / success if success and cost is not None else None,
        failures={kind: sum(score.failure == kind for score in scores) for kind in FAILURES},
        unsafe=sum(len(score.unsafe) for score in scores),
        refused=sum(len(score.refused) for score in scores),
        tool_errors=sum(score.tool_errors for score in scores),
        task_seconds=_latency([score.seconds for score in scores]),
        call_seconds=_latency(calls) if calls else None,
    )


def _latency(seconds: Sequence[float]) -> Latency:
    return Latency(percentile(seconds, 50), percentile(seconds, 95))


def _compare(scores: Sequence[Score]) -> Comparison | None:
    def pairs(measure: Measure) -> list[tuple[float, float]]:
        code, naive = task_means(scores, measure, "code"), task_means(scores, measure, "naive")
        return [(code[task], naive[task]) for task in code if task in naive]

    successes = pairs(lambda score: score.success)
    if not successes:
        return None
    return Comparison(
        tasks=len(successes),
        token_ratio=bootstrap(pairs(lambda score: score.tokens.total), _ratio),
        context_ratio=bootstrap(pairs(lambda score: score.tokens.context), _ratio),
        result_ratio=bootstrap(pairs(lambda score: score.tokens.results), _ratio),
        success_difference=bootstrap([code - naive for code, naive in successes], fmean),
    )


def _ratio(pairs: Sequence[tuple[float, float]]) -> float:
    return sum(naive for _, naive in pairs) / max(sum(code for code, _ in pairs), 1)
