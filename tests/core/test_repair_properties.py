import re

from hypothesis import given, settings
from hypothesis import strategies as st

from sayable import Speaker, score, speak
from tests.core.streaming import fed

WORDS = ["open", "the", "Blue", "valve", "with", "$4.50", "C#", "420", "-7", "due_date", "24/7", "café", "what", "how"]
PIECES = [
    *"\n\n\n   *_`~#|<>&$\\[](){}\"'.,:!?-+=12aAhw好。😀→•✓\t\r\ud800\u200d",
    *[
        "- ",
        "1. ",
        "2. ",
        "a) ",
        "b) ",
        "**",
        "```",
        "---",
        " | ",
        "](",
        "https://",
        "www.",
        "the ",
        "Open ",
        "steps: ",
    ],
    *["<think>", "</think>", "<b>", "<li>", "<break/>", "<spell>", "<|im_start|>", "&amp;", "\\frac", "$$", "get_x(a="],
    *["GetIt", "(id=", "<table>", "<tr>", "<th>", "</th>", "<td>", "⚙", "🟢", "🚫", "*sighs*", " to ", "1234"],
]
noise = st.lists(st.sampled_from(PIECES), max_size=24).map("".join)

phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
wrappers = st.sampled_from(
    ["{}", "{}", "**{}**", "***{}***", "__{}__", "`{}`", "<b>{}</b>", "[{}](https://a.com/b)", "{} 🎉", "“{}”", "({})"]
)
inlines = st.lists(st.builds(str.format, wrappers, phrases), min_size=1, max_size=3).map(" ".join)
lines = st.builds("{}{}".format, inlines, st.sampled_from(["", ".", "!", "?", ":"]))


@st.composite
def lists(draw):
    marker = draw(st.sampled_from(["- ", "* ", "• ", "{n}. ", "{n}) ", "**{n}.** ", "### {n}. ", "{letter}) "]))
    between = draw(st.sampled_from(["\n", "\n\n", "\r\n"]))
    items = []
    for n in range(1, draw(st.integers(2, 5)) + 1):
        item = marker.format(n=n, letter="abcde"[n - 1]) + draw(lines)
        items.append(
            item
            + "".join(f"\n   {start}{draw(lines)}" for start in draw(st.lists(st.sampled_from(["- ", ""]), max_size=2)))
        )
    return between.join(items)


@st.composite
def tables(draw):
    row = st.lists(inlines, min_size=2, max_size=2).map(lambda cells: f"| {' | '.join(cells)} |")
    return "\n".join(["| Plan | Price |", "|---|---|", *draw(st.lists(row, min_size=1, max_size=3))])


dropped = st.sampled_from(["```python\nprint(SECRET)\n```", "<think>SECRET</think>", "---"])
blocks = st.one_of(lines, lists(), tables(), dropped, lines.map("## {}".format), lines.map("> Note {}".format))
documents = st.lists(blocks, min_size=1, max_size=4).map("\n\n".join)


def cut_at(text, cuts):
    places = sorted(cut % (len(text) + 1) for cut in cuts)
    return [text[start:end] for start, end in zip([0, *places], [*places, len(text)], strict=True)]


def content(text):
    return re.findall("|".join(rf"(?<!\w){re.escape(word.lower())}(?![a-z0-9])" for word in WORDS), text.lower())


@settings(max_examples=1500)
@given(st.one_of(noise, noise, documents, st.text()), st.lists(st.integers(0, 10_000), max_size=30))
def test_chunking_changes_neither_speech_nor_scores(text, cuts):
    speaker = Speaker()
    speaker.feed("Steps:\n1. Open an **earlier** reply\n2.")
    speaker.flush()
    spoken = "".join(map(speaker.feed, cut_at(text, cuts))) + speaker.flush()
    assert spoken == fed(text) == speak(text)
    assert speaker.scores(text, spoken) == (score(text), score(spoken))


@settings(max_examples=400)
@given(documents)
def test_repair_is_complete_and_stable_and_keeps_words_in_order(text):
    spoken = speak(text)
    assert speak(spoken) == spoken
    assert not score(spoken).has_list
    assert not re.search(r"[*`|<>\[\]•🎉]|__|##|SECRET", spoken)
    assert content(spoken) == content(text.replace("__", " "))


@given(documents, st.integers(0, 10_000))
def test_a_reply_cut_anywhere_has_no_list_and_no_markup(text, cut):
    spoken = speak(text[: cut % (len(text) + 1)])
    assert not score(spoken).has_list
    assert not re.search(r"\*\*|`|https|\]\(|SECRET|\|", spoken)


@given(st.lists(st.sampled_from([" the", " a", " h", " w", " get", " b", *PIECES]), max_size=40))
def test_a_word_that_was_plain_once_is_still_read_in_its_context(chunks):
    fed(["So", " the", " a", " h", " w", " get", " b"])
    assert fed(chunks) == speak("".join(chunks))


@given(lists())
def test_every_list_is_found(text):
    assert score(f"Here they are:\n{text}").has_list


@given(st.lists(st.builds("It {}{}".format, phrases, st.sampled_from(".!?")), min_size=1).map(" ".join))
def test_clean_prose_passes_byte_for_byte(text):
    assert speak(text) == text


@given(st.one_of(noise, st.text()))
def test_any_string_can_be_scored_and_its_repair_encoded(text):
    assert score(text).words >= 0
    assert speak(text).encode().decode() == speak(text)
