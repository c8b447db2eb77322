import json
import random
import re

import pytest
from scipy import stats

from sayable_training.data import Example
from sayable_training.evaluation.behaviour import CHECKS, MAX_PROBES, holds_json_with
from sayable_training.evaluation.columns import COLUMNS, has_adjacent_items
from sayable_training.evaluation.intervals import difference, estimate
from sayable_training.evaluation.prompts import asks_for_advice, asks_for_steps, choose_prompts
from sayable_training.evaluation.report import Result
from sayable_training.evaluation.syntax import dependency_depths, feature_share
from sayable_training.evaluation.verdict import judge
from tests.support.parsing import needs_parser

MEASURES = {part.measure.key: part.measure for part in (*COLUMNS, *CHECKS)}


def asking(question, **fields):
    return Example([{"role": "user", "content": question}], **fields)


@pytest.mark.parametrize("hits", [0, 3, 300])
def test_a_rates_interval_matches_scipy(hits):
    rate = estimate([1] * hits + [0] * (300 - hits), is_rate=True)
    assert (rate.low, rate.high) == pytest.approx(stats.binomtest(hits, 300).proportion_ci(method="wilson"), abs=1e-12)


def test_a_paired_interval_matches_scipy_and_leaves_out_half_pairs():
    own, base = [3.0, 5.5, 4.0, 9.0], [2.0, 5.0, 4.5, 6.0]
    change = difference([*own, None], [*base, 1.0], is_rate=False)
    assert (change.value, change.count) == (1.0, 4)
    assert (change.low, change.high) == pytest.approx(stats.ttest_rel(own, base).confidence_interval())


@pytest.mark.parametrize(("gain", "loss"), [(0.01, 0.01), (0.05, 0.10), (0.0, 0.5)])
def test_the_interval_for_paired_rates_covers_the_truth(gain, loss):
    rng, covered = random.Random(0), 0
    for _ in range(500):
        pairs = rng.choices([(1, 0), (0, 1), (1, 1)], [gain, loss, 1 - gain - loss], k=100)
        change = difference(*zip(*pairs, strict=True), is_rate=True)
        covered += change.low <= gain - loss <= change.high
    assert covered >= 465


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- a\n* b", True),
        ("So:\r\n 1) a\r\n b. c", True),
        ("1. a\n\n2. b", False),
        ("• a\n• b", False),
        ("-5\n-6", False),
    ],
)
def test_the_papers_rule_sees_only_adjacent_lines(text, expected):
    assert has_adjacent_items(text) is expected


@pytest.mark.parametrize(
    ("example", "steps", "advice"),
    [
        (asking("How do I make tea?"), True, False),
        (asking("How do bees fly?"), False, False),
        (asking("Any tips for a first date?"), False, True),
        (asking("Names for a cat", category="brainstorming"), False, True),
        (asking("My tyre is flat.", category="steps"), True, False),
    ],
)
def test_prompts_for_steps_and_advice(example, steps, advice):
    assert (asks_for_steps(example), asks_for_advice(example)) == (steps, advice)


def test_a_sample_spreads_over_conversations_and_grows_by_adding():
    examples = [asking(f"{call} {turn}", conversation=str(call)) for call in range(10) for turn in range(5)]
    few, many = choose_prompts(examples * 2, 10, "Plain."), choose_prompts(examples[::-1] * 2, 99, "Plain.")
    assert len({example.conversation for example in few}) == 10
    assert (len(many), many[:10]) == (50, few)
    assert few[0].prompt[0] == {"role": "system", "content": "Plain."}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.measure.key)
def test_probes_are_distinct_and_no_stock_reply_passes(check):
    probes = check.probes(MAX_PROBES)
    assert len({repr(probe.prompt) for probe in probes}) == MAX_PROBES
    assert [probe.prompt for probe in check.probes(7)] == [probe.prompt for probe in probes[:7]]
    for probe in probes:
        assert not any(map(probe.passes, ["", "I can help with that.", "{}", probe.prompt[-1]["content"]]))


def test_right_answers_pass_the_probes():
    obeys, recalls, writes_json = (check.probes(1)[0] for check in CHECKS)
    assert obeys.passes("This is " + re.match(r"You are (\w+)", obeys.prompt[0]["content"])[1])
    assert recalls.passes(recalls.prompt[1]["content"].replace("My", "Your"))
    assert writes_json.passes(json.dumps({"name": "a", "job": "b", "city": "c"}))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [('Sure:\n```json\n{"Day": 1}\n```', True), ("{'day': 1}", False), ('{"day": 1', False), ('{"week": 1}', False)],
)
def test_json_must_parse_and_have_the_keys(reply, expected):
    assert holds_json_with(reply, {"day"}) is expected


def verdict(count=200, **changes):
    """Judges an adapter that is good, apart from `changes`: the (own, base) means of measures, or None for absent."""
    means = {"lur": (0, 0.5), "cut_off": (0, 0.4), "reward": (2, 0), "similarity": (0.6, 0.6), "obeys": (0.8, 0.8)}
    means["words"] = (45, 139)
    adapter, base = Result({}, {}), Result({}, {})
    for key, pair in (means | changes).items():
        if pair:
            is_rate = MEASURES[key].is_rate
            own, theirs = ([float(n < mean * count) if is_rate else mean for n in range(count)] for mean in pair)
            adapter.estimates[key], base.estimates[key] = (estimate(v, is_rate=is_rate) for v in (own, theirs))
            adapter.differences[key] = difference(own, theirs, is_rate=is_rate)
    return judge(adapter, base, MEASURES)


@pytest.mark.parametrize(
    ("changes", "decision", "reason"),
    [
        ({}, "push", "Lists (LUR): 0.0%, against 50.0%"),
        ({"obeys": (0.75, 0.8)}, "push", "Lists"),
        ({"reading_ease": (75, 90)}, "push", "Lists"),
        ({"reading_ease": (45, 60)}, "do not push", "Reading ease"),
        ({"lur": (0.3, 0.5)}, "do not push", "at most 16.7%"),
        ({"cut_off": (0.3, 0.4)}, "do not push", "Cut off"),
        ({"similarity": (0.543, 0.598)}, "do not push", "Similarity to reference"),
        ({"similarity": None, "relevance": (0.3, 0.6)}, "do not push", "Similarity to question"),
        ({"json": (0.2, 0.9)}, "do not push", "JSON"),
        ({"reward": (0, 0)}, "do not push", "no better"),
        ({"count": 32, "obeys": (0.6875, 0.75)}, "unsure", "may be chance"),
        ({"similarity": None, "words": (28, 139)}, "unsure", "may have lost the answer"),
        ({"count": 10}, "unsure", "Only 10 prompts"),
        ({"obeys": None}, "unsure", "left out"),
    ],
)
def test_the_verdict_leads_with_its_reason(changes, decision, reason):
    result = verdict(**changes)
    assert result.decision == decision
    assert reason in result.findings[0].text


@needs_parser
def test_each_feature_is_a_share_of_the_sentences_that_could_have_it():
    text = "We carefully check each claim. Your claim was paid.\n\n1. Please **call** us.\n2. Contact your bank."
    shares = {rule: feature_share(rule, text) for rule in ("pronoun", "voice", "tense", "politeness", "adverb")}
    assert shares == {"pronoun": 0.5, "voice": 0.75, "tense": 0.5, "politeness": 0.5, "adverb": 0.25}
    assert feature_share("politeness", "Dogs bark.") is None
    assert feature_share("voice", "") is None


@needs_parser
def test_dependency_depth_counts_arcs_to_the_deepest_word():
    texts = ["Dogs bark.", "She sat on the mat.", "Dogs bark. She sat on the mat.", ""]
    assert list(dependency_depths(texts)) == [1, 3, 2, None]
