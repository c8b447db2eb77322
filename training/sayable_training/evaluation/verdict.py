"""Whether to push an adapter, with the reason for each part of the answer."""

from collections.abc import Iterator, Mapping
from math import inf

from sayable_training.evaluation.report import BASE, PROMPTED, Finding, Measure, Result, Status, Verdict

MIN_PROMPTS = 30
# Lists and cut-off replies have to be this rare, or else at most a third as common as in the base.
RARE = 0.05
# How much worse than the base an adapter may be on each measure.
ALLOWED_LOSS = {
    "empty": 0.01,
    "markup": 0.02,
    "reading_ease": 5,
    "similarity": 0.03,
    "relevance": 0.08,
    "obeys": 0.05,
    "recalls": 0.05,
    "json": 0.05,
}
# A list's short items count as short sentences, so plain prose can score below the base and still be fine.
ENOUGH = {"reading_ease": 60}
_FEW_WORDS = 30
_WEAK_BASE = 0.2
_QUIET_WHEN_PASSED = ("empty", "markup")


def judge(adapter: Result, base: Result, measures: Mapping[str, Measure]) -> Verdict:
    prompts = adapter.estimates["lur"].count
    findings = [_rare(adapter, base, measures[key]) for key in ("lur", "cut_off")]
    findings.append(_gain(adapter, base, measures["reward"]))

    references = adapter.estimates["similarity"].count if "similarity" in adapter.estimates else 0
    # Without reference answers, staying on the question is the only sign left that the content was kept.
    unused = "relevance" if references >= min(MIN_PROMPTS, prompts) else "similarity"
    for key in ALLOWED_LOSS:
        if key != unused and key in adapter.differences:
            finding = _no_loss(adapter, base, measures[key])
            if finding.status != "pass" or key not in _QUIET_WHEN_PASSED:
                findings.append(finding)

    if unused == "similarity" and _value(adapter, "words") < min(_FEW_WORDS, _value(base, "words") / 3):
        reason = "Replies this short may have lost the answer. Read them, or evaluate on data with reference answers."
        findings.append(Finding("unsure", f"{_compared(adapter, base, measures['words'])}. {reason}"))
    if "obeys" not in adapter.differences:
        findings.append(Finding("unsure", "The behaviour checks were left out."))
    if prompts < MIN_PROMPTS:
        findings.append(Finding("unsure", f"Only {prompts} prompts were asked. Use {MIN_PROMPTS} or more."))
    findings.sort(key=lambda finding: ("fail", "unsure", "pass").index(finding.status))
    worst = findings[0].status
    return Verdict("do not push" if worst == "fail" else "unsure" if worst == "unsure" else "push", findings)


def caveats(results: Mapping[str, Result], measures: Mapping[str, Measure]) -> Iterator[str]:
    """What the reader should know before trusting a verdict."""
    if "similarity" not in measures:
        yield "The data has no reference answers, so content is measured only by similarity to the question."
    for key, measure in measures.items():
        if measure.group == "Behaviour" and _value(results[BASE], key) < _WEAK_BASE:
            yield f"{measure.title}: the base itself rarely passes this check, so it says little."
    for name, result in results.items():
        is_rival = PROMPTED in results and name not in (BASE, PROMPTED)
        if is_rival and _value(results[PROMPTED], "reward") >= _value(result, "reward"):
            yield f"A system prompt alone earns the base as much speech reward as {name} gets."


def _rare(adapter: Result, base: Result, measure: Measure) -> Finding:
    rate = adapter.estimates[measure.key]
    limit = max(RARE, _value(base, measure.key) / 3)
    if rate.value <= limit:
        return Finding("pass", f"{_compared(adapter, base, measure)}.")
    status: Status = "fail" if (rate.low or 0) > limit else "unsure"
    return Finding(status, f"{_compared(adapter, base, measure)}. It should be at most {measure.show(limit)}.")


def _gain(adapter: Result, base: Result, measure: Measure) -> Finding:
    change = adapter.differences[measure.key]
    if change.sign > 0:
        return Finding("pass", f"{_compared(adapter, base, measure)}.")
    if change.value > 0:
        return Finding("unsure", f"{_compared(adapter, base, measure)}, a gain that may be chance. Ask more prompts.")
    return Finding("fail", f"{_compared(adapter, base, measure)}. It is no better to listen to.")


def _no_loss(adapter: Result, base: Result, measure: Measure) -> Finding:
    change, allowed = adapter.differences[measure.key], ALLOWED_LOSS[measure.key]
    direction = measure.better or 1
    compared = _compared(adapter, base, measure)
    if round(direction * change.value, 9) >= -allowed or _value(adapter, measure.key) >= ENOUGH.get(measure.key, inf):
        return Finding("pass", f"{compared}.")
    limit = f"{allowed * 100:g} points" if measure.is_rate else f"{allowed:g}"
    if change.sign == -direction:
        return Finding("fail", f"{compared}. That is worse by more than the {limit} allowed.")
    return Finding("unsure", f"{compared}. That is past the {limit} allowed, but may be chance. Ask more prompts.")


def _value(result: Result, key: str) -> float:
    return result.estimates[key].value


def _compared(adapter: Result, base: Result, measure: Measure) -> str:
    own, theirs = (measure.show(_value(result, measure.key)) for result in (adapter, base))
    return f"{measure.title}: {own}, against {theirs} for the base"
