"""Which prompts a person would say aloud. Nobody dictates a passage to summarise, or asks to hear a program."""

import functools
import re

from sayable_training.data import Example

MOST_WORDS = 70

CONTEXT, CODE, CREATIVE = "attached context", "code", "creative writing"

_CATEGORIES = {
    **dict.fromkeys(("closed qa", "summarization", "information extraction"), CONTEXT),
    **dict.fromkeys(("code", "coding", "programming", "json"), CODE),
    "creative writing": CREATIVE,
}
_SHOWN = r"(?:text|passage|paragraph|article|excerpt|essay|document|table|context|transcript|sentence|snippet|abstract)"
_LANGUAGE = r"(?:python|java(?:script)?|typescript|golang|rust|ruby|php|sql|html|css|bash|powershell|c\+\+|c#|latex)"
_PROGRAM = r"(?:function|program|script|code|class|query|command|algorithm|snippet)"
_REQUEST = r"(?:^|[.?!,:] |\b(?:you|please|help me|and) )(?:please )?"
_SIGNS = {
    CONTEXT: re.compile(
        rf"\b(?:following|attached|above|below|(?:the|this) (?:given|provided)) (?:\w+ )?{_SHOWN}s?\b"
        rf"|\b{_SHOWN}s? (?:above|below|provided)\b"
        rf"|\b(?:from|given|in|on|to|summari[sz]e|proofread|rewrite) this (?:\w+ )?{_SHOWN}\b"
        rf"|\b(?:from|given|based on|according to) the (?:reference )?(?:text|passage|paragraph)\b|https?://"
    ),
    CODE: re.compile(
        rf"`|\w\(\)|[{{}}]|</\w+>|\bregex\b|\bregular expression for\b|\b{_LANGUAGE} {_PROGRAM}\b"
        rf"|\b(?:write|implement|debug|refactor|fix|generate)\b[^.?!]{{0,40}}\b(?:function|code|algorithm|sql)\b"
        rf"|\b(?:write|how (?:do|can|to|would))\b[^.?!]{{0,80}}\b(?:in|using|with) {_LANGUAGE}(?!\w)"
        rf"|\b(?:write|debug) (?:me )?(?:a|an|this|my) (?:\w+ )?program\b"
        r"|\b(?:in|as|valid|return|output) (?:json|yaml|xml)\b"
    ),
    CREATIVE: re.compile(
        rf"{_REQUEST}(?:(?:write|compose|draft)(?: me| us)? (?:a|an|the|some|my)|act as)\b(?! (?:\w+ )?list\b)"
        rf"|{_REQUEST}(?:write|compose|draft|create|generate|make up|come up with|(?:give|tell) me an?)\b[^.?!]{{0,30}}"
        r"\b(?:poem|haiku|sonnet|limerick|story|fairy tale|song|lyrics|rap|screenplay|script|scene|dialogue)\b"
        r"(?! (?:by|from|that|which)\b)|\b(?:role-?play|pretend (?:to be|you))\b"
    ),
}


def why_unspoken(example: Example) -> str | None:
    """Why nobody would say this prompt, or None if somebody would."""
    if reason := _CATEGORIES.get(re.sub(r"[\s_-]+", " ", example.category or "")):
        return reason
    reasons = (_why_unsaid(message["content"]) for message in example.prompt if message["role"] == "user")
    return next(filter(None, reasons), None)


@functools.lru_cache(maxsize=4096)  # each turn recurs in the prompts of later turns
def _why_unsaid(turn: str) -> str | None:
    words = turn.lower().split()
    if len(words) > MOST_WORDS or _has_attachment(turn.strip()):
        return CODE if "```" in turn else CONTEXT
    text = " ".join(words)
    return next((reason for reason, sign in _SIGNS.items() if sign.search(text)), None)


def _has_attachment(turn: str) -> bool:
    """A context column is read in after a blank line. Single line breaks also join a caller's short utterances."""
    return bool(re.search(r"\n[ \t]*\n|:[ \t]*\n", turn))
