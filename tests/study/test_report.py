import csv
import json
import random

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import inter_rater, multitest, proportion, weightstats

from sayable.cli import main
from sayable_training.data import load_examples
from sayable_training.study.agreement import agreement
from sayable_training.study.attention import CHECKS
from sayable_training.study.judgment import CRITERIA, WEIGHTS, Pair
from sayable_training.study.preferences import holm, tally
from tests.study.studies import judgment, pair, write_lines


@pytest.fixture
def report(tmp_path, capsys):
    def report(judgments, *flags):
        path = write_lines(tmp_path / "judgments.jsonl", judgments)
        assert main(["study", "report", str(path), *map(str, flags)]) == 0
        printed = capsys.readouterr().out
        return json.loads(printed, parse_constant=pytest.fail) if "--json" in flags else printed

    return report


def counts(tally):
    return tally["wins"], tally["ties"], tally["losses"]


def check(rater, passed, trial="t"):
    pair, asked = CHECKS[0]
    return judgment(pair, "a" if passed else "b", asked.margin, rater=rater, check=asked, trial=trial)


@pytest.mark.parametrize(("wins", "losses"), [(539, 245), (0, 7), (7, 0), (1, 1), (12, 19)])
def test_a_tally_matches_statsmodels(wins, losses):
    found, count = tally([1] * wins + [0] * 3 + [-2] * losses), wins + losses
    interval = proportion.proportion_confint(wins, count, method="beta")
    effects = [proportion.proportion_effectsize(share, 0.5) for share in (wins / count, *interval)]
    assert (found.wins, found.ties, found.losses) == (wins, 3, losses)
    assert found.p == pytest.approx(min(1, 2 * stats.binom.cdf(min(wins, losses), count, 0.5)), abs=0, rel=1e-9)
    assert (found.low, found.high, found.h, found.h_low, found.h_high) == pytest.approx((*interval, *effects))


def test_the_papers_effect_sizes():
    assert round(tally([1] * 688 + [-1] * 312).h, 3) == 0.385
    assert round(tally([1] * 80 + [-1] * 20).h, 2) == 0.64


def test_holm_matches_statsmodels():
    values = [0.04, 0.001, 0.7, 0.012, 0.012, 0.3]
    assert holm(values) == pytest.approx(multitest.multipletests(values, method="holm")[1])


def test_alpha_matches_the_textbook_example_with_missing_answers():
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert round(agreement(units).krippendorff_alpha, 3) == 0.743


def test_a_whole_report_matches_scipy_and_statsmodels(report):
    rng = random.Random(0)
    gaps = np.array([rng.randint(-15, 15) for _ in range(40)])
    picked = np.array([[rng.random() < 0.65 - gap / 50 for _ in range(3)] for gap in gaps])
    margins = np.array([[rng.choice(list(WEIGHTS)) for _ in range(3)] for _ in gaps])
    outcomes = np.where(margins == "negligibly", 0, np.where(picked, 1, -1))
    judgments = []
    for (item, rater), is_picked in np.ndenumerate(picked):
        one = pair(item, a="yes " * (20 + gaps[item]), b="no " * 20)
        if item % 4 == 0:  # which side a system is on must not matter
            one, is_picked = Pair(one.prompt, one.b, one.a), not is_picked
        judgments.append(judgment(one, "a" if is_picked else "b", str(margins[item, rater]), rater=f"r{rater}"))

    results = report(judgments, "--json")["modes"]["listen"]
    [matchup] = results["matchups"]

    def expected(values):
        return tuple(int((np.sign(values) == outcome).sum()) for outcome in (1, 0, -1))

    assert (matchup["system"], matchup["other"]) == ("tuned", "base")
    assert counts(matchup["overall"]) == counts(results["systems"]["tuned"]) == expected(outcomes)
    assert counts(matchup["length_matched"]) == expected(outcomes[abs(gaps) <= 5])
    assert counts(matchup["by_prompt"]) == expected(outcomes.sum(axis=1))
    assert counts(results["shorter_wins"]) == expected((outcomes * -gaps[:, None])[gaps != 0])
    assert matchup["forced_choice"]["p"] == pytest.approx(proportion.binom_test(picked.sum(), picked.size))
    correlation = stats.linregress(gaps, picked.mean(axis=1))
    assert [matchup["length_correlation"][key] for key in "rp"] == pytest.approx(
        [correlation.rvalue, correlation.pvalue]
    )
    for name, answers in (("choice", picked.astype(int)), ("outcome", outcomes)):
        kappa = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(answers)[0])
        assert results[f"agreement_on_{name}"]["fleiss_kappa"] == pytest.approx(kappa)


def test_factuality_and_position_are_controlled(report):
    judgments = [judgment(pair(0), "a", first="b"), judgment(pair(1), "b", false_information=("a", "b"), first="a")]
    judgments += [judgment(pair(number), "b", false_information=("a",), first="b") for number in (2, 3, 4)]
    results = report(judgments, "--json")["modes"]["listen"]
    tallies = [counts(results["matchups"][0][name]) for name in ("overall", "equally_factual", "neither_false")]
    assert tallies == [(1, 0, 4), (1, 0, 1), (1, 0, 0)]
    assert counts(results["first_wins"]) == (3, 0, 2)


def test_many_raters_on_few_prompts_name_no_winner(report):
    crowd = [judgment(pair(item), rater=f"r{rater}") for item in range(3) for rater in range(10)]
    assert "No clear winner between tuned and base" in report(crowd)
    assert "base is preferred to tuned" in report([judgment(pair(item), "b") for item in range(8)])


def test_a_grid_is_ranked_and_its_matchups_are_adjusted(report):
    names = ["s1", "s2", "s3", "s4"]
    grid = [judgment(pair(n, configs=(x, y))) for x in names for y in names if x <= y for n in range(7)]
    results = report(grid, "--json")["modes"]["listen"]
    assert list(results["systems"]) == names
    assert [(one["p_adjusted"], one["winner"]) for one in results["matchups"]] == [(pytest.approx(6 / 64), None)] * 6
    assert "#2 vs #4" in report(grid)


def test_ratings_compare_listening_with_reading(report):
    rng, judgments, scores = random.Random(1), [], {"listen": [], "read": []}
    for item in range(15):
        for mode in scores:
            ratings = {side: {name: rng.choice(list(scale)) for name, scale in CRITERIA.items()} for side in "ab"}
            scores[mode] += [CRITERIA["length"][ratings[side]["length"]] for side in "ab"]
            judgments.append(judgment(pair(item), mode=mode, rater=mode, ratings=ratings))
    found = report(judgments, "--json")
    length, changes = found["ratings"]["length"], weightstats.DescrStatsW(np.subtract(*scores.values()))
    assert length["p"] == pytest.approx(stats.ttest_rel(*scores.values()).pvalue)
    assert [length["listen_minus_read"][key] for key in ("low", "high")] == pytest.approx(changes.tconfint_mean())
    assert length["systems"]["tuned"]["read"]["value"] == pytest.approx(np.mean(scores["read"][::2]))
    assert [results["judgments"] for results in found["modes"].values()] == [15, 15]
    assert f"{length['listen_minus_read']['value']:.2f} ±" in report(judgments)


def test_raters_who_fail_their_checks_are_left_out(report):
    judgments = [judgment(pair(), rater=rater) for rater in ("careful", "careless", "one slip")]
    judgments += [check("careful", True), check("careless", False)]
    judgments += [check("one slip", number > 0, trial=str(number)) for number in range(5)]
    found = report(judgments, "--json")
    assert [(one["checks_passed"], one["counted"]) for one in found["raters"]] == [(1, True), (0, False), (4, True)]
    assert found["notes"][0] == "2 of 2 judgments are labelled by rule, not by people."
    assert "1 of 3 raters" in found["notes"][1]
    assert report(judgments, "--json", "--keep-inattentive")["modes"]["listen"]["judgments"] == 3


@pytest.mark.parametrize("judgments", [[judgment(pair(), margin="negligibly")], [check("r1", False)]])
def test_too_little_to_test_gives_a_report_all_the_same(report, judgments):
    assert report(judgments, "--json")["raters"][0]["name"] == "r1"
    assert "r1" in report(judgments)


def test_the_export_is_one_training_pair_for_each_winner(report, tmp_path):
    heard = {"labelled_by": None}
    judgments = [
        judgment(pair(0), "b", "significantly", **heard),
        judgment(pair(0), "a", "slightly", rater="r2", **heard),
        judgment(pair(0), "a", "significantly", rater="r3", mode="read", **heard),
        judgment(pair(1), "a", "significantly"),
        judgment(pair(2), "a", "negligibly"),
        judgment(pair(3), "a", false_information=("a",)),
        judgment(pair(4), "a", rater="careless"),
        check("careless", False),
    ]
    report(judgments, "--export", tmp_path / "train.jsonl")
    examples = load_examples(tmp_path / "train.jsonl")
    assert [(one.prompt, one.chosen, one.rejected, one.margin, one.labelled_by) for one in examples] == [
        (pair(0).prompt, pair().b.text, pair().a.text, 0.25, "listeners"),
        (pair(1).prompt, pair().a.text, pair().b.text, 1.0, "rule"),
    ]


def test_users_text_stays_text_in_a_spreadsheet_and_a_terminal(report, tmp_path):
    reasons = ["=1+1", " @SUM(1)", "-2+3", "plain;=1+1\nnext, très"]
    odd = ("[red]x[/]", "y\x1b[2J")
    judgments = [judgment(pair(n, configs=odd), rater="+r", reason=reason) for n, reason in enumerate(reasons)]
    assert "[red]x[/] vs y [2J" in report(judgments, "--csv", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["reason"] for row in rows] == ["'=1+1", "' @SUM(1)", "'-2+3", reasons[3]]
    assert rows[0]["rater"] == "'+r"


def test_an_export_replaces_nothing_by_accident(tmp_path, capsys):
    path, other = (write_lines(tmp_path / name, [judgment(pair())]) for name in ("judgments.jsonl", "other.jsonl"))
    before = path.read_text()
    for flags, message in (([path, "--force"], "named twice"), ([other], "add --force")):
        assert main(["study", "report", str(path), "--export", *map(str, flags)]) == 1
        assert message in capsys.readouterr().err
    assert path.read_text() == other.read_text() == before
