import pytest

from sayable import Kind, score, speak
from sayable.lexicon import DISCOURSE_MARKERS


@pytest.mark.parametrize(
    "text",
    [
        "- a\n- b",
        "• a\n• b",
        "1. a\n\n\n2. b",
        "1. a\nwrapped\n2. b",
        "1. a\n\nA paragraph between.\n\n2. b",
        "**1.** a\n**2.** b",
        "### 1. One\nText.\n### 2. Two",
        "a) one\nb) two",
        "A. Paris is the capital of France.\nB. London is not.",
        "Do this: 1. drain it 2. refill it",
        "Count: 1. Something that is long enough to hide the next. 2. Another.",
        "<ul><li>a</li><li>b</li></ul>",
    ],
)
def test_two_items_of_one_list_are_a_list(text):
    result = score(text)
    assert (result.has_list, result.list_items) == (True, 2)


@pytest.mark.parametrize(
    "text",
    [
        "- one item",
        "- a\n\nA paragraph.\n\n- b",
        "```\n- a\n- b\n```",
        "<think>1. a\n2. b</think>Hi.",
        "-7 now\n-2 later",
    ],
)
def test_these_are_not_lists(text):
    assert not score(text).has_list


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("# Hi", Kind.HEADING),
        ("**a** b", Kind.EMPHASIS),
        ("~~a~~ b", Kind.STRIKETHROUGH),
        ("> a", Kind.QUOTE),
        ("a\n\n---", Kind.RULE),
        ("| a | b |\n|--|--|\n| c | d |", Kind.TABLE),
        ("[a](https://b.com)", Kind.LINK),
        ("See https://b.com", Kind.LINK),
        ("Otters sleep [1].", Kind.CITATION),
        ("Dear [Name]", Kind.BRACKET),
        ("<b>a</b>", Kind.HTML),
        ("a &amp; b", Kind.ESCAPE),
        ("a 👨‍👩‍👧", Kind.EMOJI),
        ("a → b", Kind.SYMBOL),
        ("$x^2$", Kind.LATEX),
        ("```\nx\n```", Kind.CODE),
        ("<think>x</think>", Kind.REASONING),
        ("<tool_call>{}</tool_call>", Kind.TOOL_CALL),
        ('{"name": "f", "arguments": {}}', Kind.TOOL_CALL),
        ('```json\n{"name": "f", "parameters": {}}\n```', Kind.TOOL_CALL),
        ("Hi<|im_end|>", Kind.TEMPLATE_TOKEN),
    ],
)
def test_unspeakable_text_is_counted_by_kind(text, kind):
    assert score(text).unspeakable == {kind: 1}
    assert score(speak(text)).unspeakable == {}


def test_a_worked_example():
    result = score("The cat sat on the mat. Then it had a very long nap.")
    assert (result.words, result.sentences, result.discourse_markers, result.seconds) == (13, 2, 1, 5.2)
    assert result.reading_ease == pytest.approx(206.835 - 1.015 * 13 / 2 - 84.6 * 14 / 13, abs=0.01)


def test_a_long_text_scores_as_its_parts_do():
    part = "The cat sat on the mat. Then it had a very long nap. "
    one, many = score(part), score(part * 3000)
    assert (many.words, many.sentences, many.discourse_markers) == (3000 * one.words, 6000, 3000)
    assert many.reading_ease == one.reading_ease


def test_markers_are_the_models_own_whole_words():
    assert len(DISCOURSE_MARKERS) >= 20
    assert score("1. Open the lid\n2. Close it").discourse_markers == 0
    assert score("First, wait. After that, and for example, strengthen the nextdoor wall.").discourse_markers == 3


def test_only_what_is_heard_counts_as_words():
    assert score('<think>a b c</think>**Two** words. <break time="1s"/>').words == 2


@pytest.mark.parametrize("text", ["", " \n", "🎉", "Москва — большой город."])
def test_reading_ease_needs_english_words(text):
    assert score(text).reading_ease is None


def test_json_is_marked_and_not_held_against_the_reply():
    result = score('{"a": ["**b**", "1. c 2. d"]}')
    assert (result.is_json, result.has_list, result.unspeakable) == (True, False, {})
    assert not score('["quoted" prose]').is_json
    assert not score('{"a": 1} and then prose').is_json
