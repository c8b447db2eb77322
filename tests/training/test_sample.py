"""`sayable pairs sample`, its judges, and the stage that joins them."""

import itertools
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable.cli import main
from sayable_training.data import Example, load_examples
from sayable_training.pairs.judging import label_pairs
from sayable_training.pairs.sampling import GUIDANCE, REFERENCE, Configuration, Pair, Side, matches
from sayable_training.pairs.spoken import CODE, CONTEXT, CREATIVE, why_unspoken
from tests.support.chat_server import chat_server, dead_url
from tests.support.preference_runs import train

ROWS = [{"prompt": f"What is fact {number}?", "reference": f"Fact {number}."} for number in range(78)]
ONE, OTHER = Configuration("m", "none", 0.7), Configuration("m", "full", 0.7)
SPOKEN = "Start with short walks. Then add a few minutes of slow running each week, and rest when your legs are sore."
LISTED = (
    "## Running\n\n1. **Acquire** appropriate footwear\n2. **Initiate** conditioning\n3. **Prioritise** recuperation"
)


def asked(question, **fields):
    return Example([{"role": "user", "content": question}], **fields)


def tell_configuration(request):
    level = next((name for name, text in GUIDANCE.items() if request["messages"][0]["content"].endswith(text)), None)
    return f"{request['model']} guidance={level} temperature={request['temperature']:g}"


@pytest.fixture
def sample(tmp_path):
    """Runs the command, and gives the rows that it wrote, or None."""

    def run(*flags, rows=ROWS):
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        out = tmp_path / "pairs.jsonl"
        failed = main(["pairs", "sample", str(tmp_path / "in.jsonl"), "--out", str(out), *flags])
        return None if failed else [json.loads(line) for line in out.read_text().splitlines()]

    return run


@pytest.mark.parametrize(
    ("reason", "questions"),
    {
        None: [
            "Why do cats purr?",
            "How do I write a good cover letter?",
            "Write a short list of rivers",
            "Give me some ideas for a rainy weekend",
            "Who wrote the poem The Raven?",
            "How do I get better at writing stories?",
            "What is Python used for?",
            "Can you send the code to my phone?",
            "What is the dress code for a wedding?",
            "Which of the following is a fish: trout or otter?",
            "Give me a song by the Beatles.",
            "Hello\nI need a new card",
        ],
        CONTEXT: [
            "When did it open?\n\nThe bridge opened in 1932.",
            "Summarize the following article in one line.",
            "From the passage, name the king.",
            "What does https://example.com say?",
            "Why? " * 100,
        ],
        CODE: [
            "Write a function that reverses a string",
            "How do I sort a list in Python?",
            "Why does `rm` fail?",
            "What does this print?\n```\nprint(1)\n```",
            "Give me a SQL query for the top ten users",
            "List three fruits as JSON.",
        ],
        CREATIVE: [
            "Write a haiku about rain",
            "Could you compose a short love poem?",
            "I'm bored. Tell me a bedtime story.",
            "Draft an email to my landlord",
            "Pretend you are a pirate",
            "Write me the first act of a play",
        ],
    }.items(),
)
def test_only_prompts_that_a_person_would_say_are_kept(reason, questions):
    assert {question: why_unspoken(asked(question)) for question in questions} == dict.fromkeys(questions, reason)


def test_dollys_columns_decide_too(sample, capsys):
    rows = [
        {"instruction": "When?", "context": "It opened in 1932.", "response": "1932", "category": "open_qa"},
        {"instruction": "A rainy day", "context": "", "response": "Drip.", "category": "Creative_Writing"},
    ]
    assert sample(rows=rows) is None
    assert "Left out 1: attached context. Left out 1: creative writing." in capsys.readouterr().err


@given(st.integers(2, 37), st.integers(0, 700), st.integers(0, 3))
def test_any_number_of_matches_is_even_and_a_full_round_meets_every_pair_once(players, count, seed):
    grid = [Configuration("m", "none", number) for number in range(players)]
    played = Counter(itertools.chain(*itertools.islice(matches(grid, seed), count)))
    assert max(played[config] for config in grid) - min(played[config] for config in grid) <= 2
    everyone = set(map(frozenset, itertools.combinations(grid, 2)))
    assert set(map(frozenset, itertools.islice(matches(grid, seed), len(everyone)))) == everyone


def test_the_grid_and_the_reference_are_paired_evenly_and_the_prompt_shows_no_guidance(sample, tmp_path):
    with chat_server(tell_configuration) as server:
        pairs = sample("--model", f"{server.url}#small")
    assert sorted(pair["prompt"][0]["content"] for pair in pairs) == sorted(row["prompt"] for row in ROWS)
    assert all(pair.keys() == {"prompt", "a", "b", "conversation"} and len(pair["prompt"]) == 1 for pair in pairs)
    assert len({frozenset(pair[side]["config"] for side in "ab") for pair in pairs}) == 78  # all of 13 choose 2
    for pair, side in itertools.product(pairs, "ab"):
        text, config = pair[side]["text"], pair[side]["config"]
        assert text == (
            f"Fact {pair['prompt'][0]['content'][13:-1]}." if config == "reference" else config.split("#")[1]
        )
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "pairs.jsonl"}


def test_several_models_go_round_prompts_that_have_no_reference_and_keep_their_system_message(sample):
    rows = [{"prompt": row["prompt"], "system": "The shop shuts at five."} for row in ROWS[:9]]
    with chat_server(tell_configuration, models=("small", "large")) as server:
        models = ("--model", f"{server.url}#small", "--model", f"{server.url}#large")
        pairs = sample(*models, "--temperature", "1.3", "--limit", "4", "--pairs", "28", rows=rows)
    assert set(Counter(pair[side]["text"] for pair in pairs for side in "ab").values()) == {7}
    assert set(Counter(pair["conversation"] for pair in pairs).values()) == {7}
    assert server.requests[-1]["messages"][0]["content"].startswith("The shop shuts at five.\n\n")


def test_a_cut_off_reply_keeps_its_whole_sentences_and_equal_replies_make_no_pair(sample):
    with chat_server(lambda request: ("It is so. And the", "length")) as server:
        pairs = sample("--model", server.url)
    assert len(pairs) == 12
    assert {pair[side]["text"] for pair in pairs for side in "ab" if pair[side]["config"] != "reference"} == {
        "It is so."
    }


def test_an_interrupted_job_resumes_and_an_output_is_not_overwritten(sample, capsys):
    with chat_server(lambda request: 401 if request["temperature"] == 1 else tell_configuration(request)) as server:
        assert sample("--model", server.url) is None
        server.reply = tell_configuration
        server.requests.clear()
        assert len(sample("--model", server.url)) == 78
        assert {request["temperature"] for request in server.requests} == {0, 1}  # 0 checks the URL
        assert sample("--model", server.url) is None
    assert "--force" in capsys.readouterr().err


def test_an_unreachable_judge_is_reported_before_any_sampling(sample, capsys):
    with chat_server(tell_configuration) as server, dead_url() as url:
        assert sample("--model", server.url, "--judge", url) is None
    assert not server.requests
    assert "can't reach" in capsys.readouterr().err


@pytest.mark.slow
def test_the_rule_picks_the_spoken_side_drops_ties_and_gives_the_reference_no_head_start(tmp_path):
    example = asked("How do I start running?", completion=SPOKEN)
    near_twin = SPOKEN.replace("sore", "tired")
    pairs = [
        Pair(example, Side(LISTED, ONE), Side(near_twin, OTHER)),
        Pair(example, Side(near_twin, ONE), Side(LISTED, OTHER)),
        Pair(example, Side(SPOKEN, REFERENCE), Side(near_twin, OTHER)),
    ]
    labelled = label_pairs(pairs, "rule", tmp_path / "journal")
    expected = (near_twin, LISTED, 1, "rule (the speech reward)")
    assert [(pair.chosen, pair.rejected, pair.margin, pair.labelled_by) for pair in labelled] == [expected] * 2


def test_a_model_judges_in_both_orders(sample, tmp_path):
    wordings = ["{}", "**{}**.", "Reply {} is better.", "A caller would like {}."]
    verdicts = {letter: itertools.cycle([wording.format(letter) for wording in wordings]) for letter in "AB"}

    def prefer_reference(request):
        question = request["messages"][-1]["content"]
        if request["model"] == "small" and request["temperature"]:
            return tell_configuration(request)
        return next(verdicts["B" if "Reply B:\nFact" in question else "A"])

    with chat_server(prefer_reference, models=("small", "judge")) as server:
        sample("--model", server.url, "--judge", f"{server.url}#judge")
    pairs = load_examples(tmp_path / "pairs.jsonl")
    assert len(pairs) == 12  # in the others it always says A
    assert {(pair.chosen[:4], pair.labelled_by) for pair in pairs} == {("Fact", "a model (judge)")}


def test_the_stage_feeds_a_reward_model_and_the_card_names_the_judge(model, tmp_path):
    def prefer_first_in_the_alphabet(request):
        _, first, second, *_ = [*request["messages"][-1]["content"].split("\n\nReply "), "", ""]
        return "A" if first[3:] < second[3:] else "B"

    out = tmp_path / "out"
    with chat_server(prefer_first_in_the_alphabet) as server:
        stage = f"sample={{pairs: 20, max_tokens: 6, judge: '{server.url}#small'}}"
        assert train(model, out, [*ROWS, {"prompt": "Write a poem"}], stage, "ppo.reward=reward-model") == 0
    card = (out / "README.md").read_text()
    assert "sampled pairs were labelled by a model (small), and not by people" in card
    assert "spoken prompts 78" in card
