import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayable import SentenceSplitter
from sayable.sentences import LONGEST_SENTENCE


def split(chunks):
    splitter = SentenceSplitter()
    return [sentence for chunk in chunks for sentence in splitter.feed(chunk)] + splitter.flush()


@pytest.mark.parametrize(
    "sentences",
    [
        ["It is $2.75. ", "Is that fine? ", "Good!"],
        ["Dr. Example sees you at 10 a.m. Monday on Elm St. in the U.S. office. ", "Bye."],
        ["J. R. Sample wrote it, e.g. in Vol. 2 (approx. 1950). ", "Read it."],
        ["Take No. 5 now. ", "No. ", "Take 6. ", "Then stop."],
        ["We open at 9 a.m. ", "Would that suit? ", "It is on Elm St. ", "The book, e.g. The Raven, is there."],
        ["Hmm... maybe not... ", "Try again."],
        ['She said, "Wait." ', "Then she left.\n", "We stayed."],
        ["Am 5. Januar war es kalt. ", "Ja."],
        ["好的。", "他说：「走吧。」", "再见！"],
        ["नमस्ते। ", "ठीक है।"],
        ["Dear all,\n\n", "Welcome."],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert split([text]) == split(text) == sentences


def test_a_sentence_leaves_with_the_space_after_it():
    assert SentenceSplitter().feed("Hello there. ") == ["Hello there. "]


def test_text_with_no_end_is_cut_between_words():
    pieces = split(["word " * 1000])
    assert len(pieces) >= 5
    assert all(len(piece) <= LONGEST_SENTENCE and piece.endswith("word ") for piece in pieces)


@given(st.lists(st.sampled_from([*' \n..!?"。「」5a', "Dr", "No", "The ", "Januar", "x" * 400]), max_size=30))
def test_nothing_is_lost_and_chunking_changes_nothing(pieces):
    text = "".join(pieces)
    assert "".join(split(pieces)) == text
    assert split(pieces) == split([text]) == split(text)
