"""What waits, and for how long, counted in characters."""

import pytest

from sayable import Speaker, speak
from sayable.rule import CONSTRUCT
from sayable.scanner import Scanner
from tests.core.streaming import given_out

PROSE = "Well, here we are: the shop opens when it is light, which is at 7. How would that work with your hours?"
FILLER = "and so the words go on " * 20


@pytest.mark.parametrize("size", [3, 4, 5, 8])
def test_prose_leaves_in_its_own_chunk_or_the_next(size):
    speaker, given = Speaker(), ""
    for start in range(0, len(PROSE), size):
        given += speaker.feed(PROSE[start : start + size])
        assert len(given) >= start - 1 or PROSE[start - 2 :].lstrip(": ").startswith("the")
    assert given == PROSE


@pytest.mark.parametrize("opener", [*"*_`[<&$#|\\{(!-", "**", "*67 ", "<b ", "$5 ", "1. ", "\n3. ", "\nA. ", ": 1. A "])
def test_an_ambiguous_character_holds_at_most_32(opener):
    speaker, silent = Speaker(), 0
    for char in f"It is so {opener}{FILLER}":
        silent = 0 if speaker.feed(char) else silent + 1
        assert silent <= 32


@pytest.mark.parametrize(
    "text",
    [
        "That costs $5.",
        "Press 1.",
        "Go to gate 1.",
        "Dial *67.",
        "It is *not done.",
        "See [the page.",
        "Is x <y?",
        "Bonjour !",
        "1. Stop.",
        "- Ready?",
        "It is **Friday**.",
        "They sleep [1].",
        "好的。",
    ],
)
def test_a_sentence_end_never_waits(text):
    assert given_out(text) == speak(text)


@pytest.mark.parametrize(
    "chunks", [["1", ".", " **", "Pay", " now"], ["-", " **", "Pay", " now"], ["##", " Pay", " now"]]
)
def test_a_line_speaks_with_its_first_whole_word(chunks):
    speaker = Speaker()
    speaker.feed("You can do this:\n")
    assert "".join(map(speaker.feed, chunks)).endswith("Pay now")


def test_the_space_after_a_sentence_leaves_before_a_long_silence():
    assert given_out("Let me check. <think>" + FILLER) == "Let me check. "


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", unit)
        for unit in ["*", "> ", "- ", "[", "<", " ", "\n", "`", "|", "\\", "a", "1. ", "😀", "&amp;", "<ul><li>"]
    ]
    + [(opening, "x ") for opening in ["<think>", "```\n", "| a ", "$$", "\\(", '{"a": "', "[a](", "<a href=", "~~"]]
    + [("https://", "a"), ("$$", "{"), ("$$", "\\frac"), ('{"a":', "["), ("", "  - a\n    - b\n")],
)
def test_held_text_stays_bounded(opening, unit):
    scanner = Scanner()
    text = opening + unit * (20_000 // len(unit))
    for start in range(0, len(text), 64):
        scanner.feed(text[start : start + 64])
        assert len(scanner.text) - scanner.position <= CONSTRUCT
        assert len(scanner.text) < 2 * CONSTRUCT
    assert len(scanner.finish()) < 8 * CONSTRUCT
    assert len(scanner.outline.levels) <= 12
