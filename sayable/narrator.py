"""Writes what the scanner keeps, and mends spacing and punctuation where it took something out."""

import re

from sayable.language import englishness, in_script_of, words_of
from sayable.lexicon import LINKING_WORDS, VERBS

BLANK = " \t\r\n"
SENTENCE_ENDS = ".!?"
TURN_MARKS = "✓○◐"  # Pipecat opens a reply with one
_FULL_WIDTH_PAUSES = "。，：；！？、"
_PAUSES = ".,;:!?…—–।॥؟،؛۔։።" + _FULL_WIDTH_PAUSES
_CLOSERS = "\"')”’»」』）"
_TRAILING = BLANK + _CLOSERS
_MARKS = ".,;:!?" + _FULL_WIDTH_PAUSES
_CLINGING = _MARKS + ")"
_BARE_NUMBER = re.compile(r"(?:^|\n)[0-9]{1,2}$|(?:^|[.:!?] |\n)[aAiI]$| 1$")
_MEMORY = 240
_LONGEST_GAP = 12


class Narrator:
    """The spoken text of one reply.

    Words go out at once. Only the white space after them waits, since a pause may have to come before it. Every
    choice rests on what was said and on the next single character, so it is the same however the reply is chunked.
    """

    def __init__(self) -> None:
        self._ready = ""
        self.said = ""  # the last words that went out, for rules that look back
        self.length = 0
        self.started = False
        self.ending = False
        self.gap = ""
        self.unsettled = False  # the next words can't simply follow the gap
        self._cut = False  # something was taken out of the gap
        self._touching = False  # ... and no white space has come since
        self._break = ""  # a sentence may have ended in the gap, at a "line", "paragraph", "cell" or "emoji"
        self._lead = ""
        self._lead_is_transition = False
        self._lower_next = False
        self._transitions: list[tuple[int, int, str]] = []  # where each one stands, and what would without it

    @property
    def last(self) -> str:
        """The character before the next words."""
        return " " if self.gap or not self.said else self.said[-1]

    @property
    def context(self) -> str:
        """What will stand before the next words, as far as is known."""
        if not self._cut:
            return self.said + self.gap + self._lead
        spaced = self.gap and self.said[-1:] not in BLANK
        return f"{self.said} {self._lead}" if spaced else self.said + self._lead

    @property
    def last_word(self) -> str:
        """The word just said, in lower case. Empty after punctuation or a number."""
        return words_of(self.said[-24:].rpartition(" ")[2])[-1] if self.said[-1:].isalpha() else ""

    @property
    def paused(self) -> bool:
        """Whether a listener already hears a pause here."""
        said = self.said.rstrip(_TRAILING)
        return said[-1:] in _PAUSES or said in TURN_MARKS

    @property
    def mid_phrase(self) -> bool:
        """Whether the last word needs another after it, as "the" and "with" do."""
        return bool(self.gap) and self.last_word in LINKING_WORDS

    @property
    def in_parentheses(self) -> bool:
        recent = self.said[-80:]
        return recent.rfind("(") > recent.rfind(")")

    @property
    def english(self) -> bool:
        return englishness(self.said) > 0

    def swallows(self, char: str) -> bool:
        """Whether this is punctuation after something cut, where there is punctuation already."""
        return self._touching and char in _MARKS and self.said.rstrip(BLANK)[-1:] in _PAUSES

    def text(self, text: str) -> None:
        words = text.strip(BLANK)
        if not words:
            self.space(text)
            return
        if text[0] in BLANK:
            self.space(text[: text.index(words[0])])
        if not self.unsettled:
            self._emit(self.gap + words)
            self.gap = ""
            self.started = True
        elif self._touching and words[0] in _CLINGING:
            self._cling(text)
            return
        else:
            self._resume(words)
        if text[-1] in BLANK:
            self.space(text[len(text.rstrip(BLANK)) :])

    def verbatim(self, text: str) -> None:
        """Say this with no white space held back."""
        self.text(text)
        self._emit(self.gap)
        self.gap = ""

    def space(self, blank: str) -> None:
        self._touching = False
        if not self.gap and self.said and self.said[-1] in SENTENCE_ENDS:
            # A speech engine starts on a sentence when it sees the space after it.
            self._emit(" " if self._cut else blank[0])
            blank = blank[1:]
        self.gap += blank
        if len(self.gap) > _LONGEST_GAP:
            if not self._cut:
                self._emit(self.gap[:-_LONGEST_GAP])
            self.gap = self.gap[-_LONGEST_GAP:]

    def cut(self) -> None:
        """Something that stood here is not spoken."""
        self.unsettled = self._cut = self._touching = True

    def apart(self, words: str) -> None:
        """Say words that stand in for a symbol, clear of their neighbours."""
        self.cut()
        self.space(" ")
        self.text(words)
        self.cut()

    def pause(self, mark: str = ".") -> None:
        """End a phrase now, unless it has its own punctuation."""
        if not self.paused:
            self.gap = ""
            self._punctuate(mark)
        self._break = ""
        self.cut()
        if not self.ending:
            self.space(" ")

    def may_pause(self, at: str) -> None:
        """End the sentence here if the next words look like a new one."""
        self.unsettled = True
        if self._break not in ("paragraph", "cell"):
            self._break = at

    def lead(self, words: str) -> None:
        """Say these words before the next ones, if any come."""
        self.unsettled = True
        self._lead = words
        self._lead_is_transition = self._lower_next = False

    def transition(self, words: str, *, lower_next: bool = False) -> None:
        """Lead with words that are not the model's, and that scores leave out."""
        self.lead(words)
        self._lead_is_transition = True
        self._lower_next = lower_next

    def without_transitions(self, spoken: str) -> str:
        """The model's own words, given all that this narrator said."""
        pieces: list[str] = []
        position = 0
        for start, end, own in self._transitions:
            pieces += spoken[position:start], own
            position = end
        return "".join([*pieces, spoken[position:]])

    def take(self) -> str:
        """The text that is ready, once."""
        ready, self._ready = self._ready, ""
        return ready

    def finish(self) -> None:
        if not self._cut:
            self._emit(self.gap)

    def _cling(self, text: str) -> None:
        """Punctuation that followed something cut joins the words before it."""
        if self.swallows(text[0]):
            rest = text.lstrip(_MARKS)
        else:
            rest = text[1:]
            self.gap = self._break = ""
            self._emit(text[0])
            self._cut = self._touching = False
        if rest:
            self.text(rest)

    def _resume(self, words: str) -> None:
        first = self._lead[:1] or words[0]
        if self._break and self._sentence_ended(first):
            self._punctuate("," if self._break == "cell" else ".")
        if not self._cut:
            self._emit(self.gap)
        elif self._needs_space(first):
            self._emit(" ")
        opening = self._lead + (words[0].lower() if self._lower_next else words[0])
        if self._lead_is_transition:
            self._transitions.append((self.length, self.length + len(opening), words[0]))
        self._emit(opening + words[1:])
        self.started = True
        self.gap = self._break = self._lead = ""
        self.unsettled = self._cut = self._touching = self._lead_is_transition = self._lower_next = False

    def _sentence_ended(self, first: str) -> bool:
        # White space and the marks that steer a voice framework take no full stop.
        if self.paused or self.said[-1] in f"{BLANK}>}}]{TURN_MARKS}":
            return False
        if self._break in ("paragraph", "cell"):
            return True
        opens_sentence = (
            first.isupper() and self.last_word not in VERBS if self._break == "emoji" else not first.islower()
        )
        return opens_sentence and self.last_word not in LINKING_WORDS

    def _needs_space(self, first: str) -> bool:
        last = self.said[-1:]
        if not last or last in BLANK or last in _FULL_WIDTH_PAUSES:
            return False
        return bool(self.gap) or (first.isalnum() and last.isascii() and (last.isalnum() or last in _PAUSES))

    def _punctuate(self, mark: str) -> None:
        recent = self.said[-16:]
        if mark == "." and not self.ending and _BARE_NUMBER.search(recent, len(recent) - 4):
            mark = ";"  # with a full stop it would read as a list marker
        self._emit(in_script_of(recent, mark))

    def _emit(self, text: str) -> None:
        self._ready += text
        self.length += len(text)
        self.said = (self.said + text)[-_MEMORY:]
