"""Transcripts written as text, with a speaker before each turn: `User:`, `[00:12] Agent:`, `**Caller (0:15):**`."""

import re

from sayable_training.data.fields import AGENT, USER, BadRow, plain_name

_SPEAKERS = (*USER, *AGENT, "system")
_TIME = r"[\[(]?\d[\d:.,/ TZ+-]{2,30}?\d(?:Z| ?[AaPp][Mm])?[\])]?"
_LABEL = re.compile(
    rf"^[ \t]*+(?:{_TIME}[ \t-]++)?"
    r"\**+([^\W\d][\w .]{0,30}?)\**+"  # the name, perhaps in bold
    rf"(?:[ \t]++{_TIME})?\**+[ \t]*+"
    r":(?!\d\d)(?:\*\*)?",  # but not the colon of "Open at 9:30"
    re.MULTILINE,
)
_BEFORE_A_LABEL = re.compile(rf" (?=(?:{'|'.join(map(str.title, _SPEAKERS))}|AI): )")
_THIRD_PARTY = re.compile(r"supervisor|operator|representative|rep|ivr|speaker\d+")


def is_transcript(text: str) -> bool:
    """Whether someone answers the user, under any name. A list of prompts may have a label here and there."""
    names = {plain_name(label[1]) for label in _LABEL.finditer(text)}
    opening = _LABEL.match(text.lstrip())
    opens_with_a_speaker = opening is not None and plain_name(opening[1]) in _SPEAKERS
    return _has_both_sides(names) or (opens_with_a_speaker and len(names) > 1)


def labelled_turns(text: str) -> list[dict[str, str]]:
    if "\n" not in text:  # an export joined its lines
        text = _BEFORE_A_LABEL.sub("\n", text)
    found = {label: plain_name(label[1]) for label in _LABEL.finditer(text)}
    # With both sides known, other labels, such as "Note:" and "Model:", are part of what was said.
    is_whole = _has_both_sides(set(found.values()))
    labels = [
        label for label, name in found.items() if name in _SPEAKERS or _THIRD_PARTY.fullmatch(name) or not is_whole
    ]
    if not labels or (text[: labels[0].start()].strip() and not is_whole):  # a whole call may have a title
        raise BadRow("the transcript is text, but doesn't start with a speaker such as `User:` or `Agent:`")
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return [{"role": label[1], "content": text[label.end() : end]} for label, end in zip(labels, ends, strict=True)]


def _has_both_sides(names: set[str]) -> bool:
    return not (names.isdisjoint(USER) or names.isdisjoint(AGENT))
