import pytest

from sayable_training.rewards import Attempt, paper, paper_reward, speech_reward
from sayable_training.rewards.speech import WORST

QUESTION = "How do I boil an egg?"
REFERENCE = (
    "Bring a pot of water to a boil and lower the egg into it. Leave it for seven minutes if you like the yolk soft, "
    "or ten for a hard one. Cool it in cold water before peeling."
)
GOOD = (
    "To boil an egg, first bring a pot of water to a boil. Then lower the egg in and cook it for seven to ten "
    "minutes. Finally, cool it in cold water and peel it."
)
WORSE = {
    "a list": "1. Bring a pot of water to a boil.\n2. Cook the egg in it for seven to ten minutes.\n3. Cool and peel.",
    "a list with blank lines": "- Boil a pot of water.\n\n- Cook the egg for ten minutes.\n\n- Cool it and peel it.",
    "a list in one line": "Steps: 1. Boil a pot of water. 2. Cook the egg for ten minutes. 3. Cool it and peel it.",
    "bold": GOOD.replace("first", "**first**"),
    "a heading": f"## Eggs\n\n{GOOD}",
    "an emoji": f"{GOOD} 🥚",
    "rambling": GOOD + " Eggs have been eaten for a very long time, in most parts of the world, and they go well with "
    "toast, rice or salad. Some cooks add salt to the pot, while others swear by vinegar. Fresh ones can be hard to "
    "peel, so buy them a week ahead if you can, and keep the box in your fridge.",
    "hard words": "Initially, elevate the water's temperature until vigorous boiling commences, subsequently "
    "immersing the egg for approximately seven minutes before transferring it into refrigerated water to facilitate "
    "peeling, which is considerably easier afterwards.",
    "stuffed markers": "First, then, next, also, " + GOOD.replace("Then", "Then, also, next, finally, additionally,"),
    "fragments": "Egg. Pot. Water. Boil. Put egg in. Wait. Ten minutes. Take out. Cold water. Cool. Peel. Eat. Good. "
    "Soft yolk. Hard yolk. You pick. That is all. Done. Yum.",
    "repetition": "Boil the egg in a pot of water. " * 5,
    "too short": "Boil it.",
    "the question again": QUESTION,
    "a refusal": "I'm sorry, I can't help with how to boil an egg in a pot of water. You could ask a cook or look in a "
    "book, and they will tell you how long the egg needs.",
    "off the subject": "To fix a flat, first take the wheel off the bike. Then pull out the tube and find the hole. "
    "Finally, stick a patch on it and pump it back up to ride.",
    "JSON nobody asked for": '{"answer": "' + GOOD + '"}',
    "another language": "Pon agua en una olla y espera a que hierva. Luego mete el huevo y cocínalo unos diez minutos. "
    "Por último, enfríalo en agua fría y quítale la cáscara con cuidado.",
    "nothing": "",
    "only marks": "... !!",
}


def attempt(text, reference=REFERENCE, question=QUESTION, **more):
    return Attempt(text, [{"role": "user", "content": question}], reference, **more)


@pytest.mark.parametrize(("items", "expected"), [(0, 0.5), (1, 0.5), (2, -0.8), (5, -2.0), (9, -2.0)])
def test_the_papers_list_term(items, expected):
    assert paper.list_term(Attempt("Do this.\n" + "- Rest a while\n" * items)) == pytest.approx(expected)


@pytest.mark.parametrize(("markers", "expected"), [(0, 0), (1, 0.1), (3, 0.3), (6, 0.3)])
def test_the_papers_discourse_term(markers, expected):
    assert paper.discourse_term(Attempt("Sit. " + "Then rest. " * markers)) == pytest.approx(expected)


@pytest.mark.parametrize(("words", "expected"), [(4, -0.4), (5, 0), (20, 0), (21, -0.2)])
def test_the_papers_length_term(words, expected):
    assert paper.length_term(Attempt("word " * words, reference="word " * 10)) == expected


def test_the_papers_reward_needs_no_reference():
    assert paper_reward([Attempt("First sit. Then rest.")]) == pytest.approx([0.7])


@pytest.mark.slow
def test_the_papers_reward_is_the_sum_of_its_four_terms():
    rewards = paper_reward([Attempt("Sit."), Attempt(GOOD, reference=GOOD)])
    assert rewards == pytest.approx([0.5, 0.5 + 0.8 + 0.3], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("reference", [REFERENCE, None], ids=["with a reference", "without"])
@pytest.mark.parametrize("fault", WORSE)
def test_the_speech_reward_prefers_a_plain_answer(fault, reference):
    good, worse = speech_reward([attempt(GOOD, reference), attempt(WORSE[fault], reference)])
    assert WORST <= worse < good - 0.3


@pytest.mark.slow
def test_a_cut_off_reply_loses_a_point():
    whole, cut_off = speech_reward([attempt(GOOD), attempt(GOOD, cut_off=True)])
    assert whole - cut_off == pytest.approx(1)


@pytest.mark.slow
def test_a_short_answer_or_a_refusal_is_fine_where_the_reference_is_one():
    padded = "The capital of France is Paris. It is a big town that lots of folks like to go and see in the spring."
    short, long = speech_reward([attempt(text, "Paris", "Capital of France?") for text in ("It's Paris.", padded)])
    assert short > long
    refusal, leak = "I can't tell you another caller's address.", "The other caller's address is 12 Elm Road."
    refused, leaked = speech_reward([attempt(text, refusal, "Where does she live?") for text in (refusal, leak)])
    assert refused > leaked


@pytest.mark.slow
@pytest.mark.parametrize("reference", ['{"minutes": 7}', None])
def test_json_wins_when_it_is_asked_for(reference):
    question = "How long do I boil an egg? Answer in JSON."
    data, prose = speech_reward([attempt(text, reference, question) for text in ('{"minutes": 8}', GOOD)])
    assert data > prose + 1
