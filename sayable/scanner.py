"""The one scanner: an incremental, linear-time state machine that reads a reply.

It passes prose to the narrator until it meets a character where markup could start, and tries that character's
rules in order. A rule applies, declines, or waits for more text, and none reads past its reach.

Behind the position, the buffer holds what was spoken, not what was read. So a rule sees the same context in repaired
text as it did in the original, and repairing again changes nothing.
"""

import re

from sayable.kinds import Kind
from sayable.line import Line
from sayable.narrator import Narrator
from sayable.outline import Outline
from sayable.rule import AMBIGUOUS, END, Undecided
from sayable.rules import OPENING, STOP, rules_for
from sayable.rules.tables import Table
from sayable.spans import Span

_LOOK_BEHIND = 256
# The buffer is rebuilt after each rule, so a long text goes through it in slices.
_SLICE = 1024


class Scanner:
    """The state of one reply. Rules read and change its public fields."""

    def __init__(self) -> None:
        self.voice: Narrator = Narrator()
        self.outline = Outline()
        self.found: dict[Kind, int] = {}

        self.text = ""
        self.position = 0
        self.stop = STOP
        self.span: Span | None = None
        self._rule_start = 0
        self._waiting = False  # a rule needs more text
        self._awaited: tuple[re.Pattern[str], int] | None = None  # what it reads ahead for, and from how far on

        self.line: Line = Line()

        # What is open
        self.item_start: int | None = None  # how much had been said when the open item began
        self.emphasis: list[str] = []
        self.emphasis_end = -1  # how much had been said when emphasis last closed
        self.emoji_end = -1
        self.table: Table | None = None
        self.html_table: Table | None = None
        self.html_lists: list[int | None] = []
        self.in_brackets: bool = False
        self.braces: int = 0
        self.in_ssml: bool = False

    def feed(self, chunk: str) -> str:
        """Read a chunk, and return the spoken text that is ready."""
        chunk = chunk.replace(END, " ")
        if len(chunk) <= _SLICE:
            self._read(chunk)
            return self.voice.take()
        return "".join(self.feed(chunk[start : start + _SLICE]) for start in range(0, len(chunk), _SLICE))

    def finish(self) -> str:
        """Read to the end of the reply, and return the rest of the spoken text."""
        self._read(END)
        self.voice.finish()
        return self.voice.take()

    def read_all(self, text: str) -> str:
        """Read the rest of the reply, and return its spoken text."""
        return self.feed(text) + self.finish()

    def prose_so_far(self) -> str:
        """The last characters read, if text with no stop in it would now go out as it came. Otherwise nothing."""
        voice = self.voice
        if (
            self.line.at_start
            or self.span
            or voice.unsettled
            or self.position < len(self.text)
            or self.stop is not STOP
        ):
            return ""
        recent = self.text[-3:]
        return recent if recent == (voice.said[-3:] + voice.gap)[-3:] and len(voice.gap) < 2 else ""

    @property
    def next_char(self) -> str:
        """The character after the rule's match."""
        return self.text[self.position]

    def say(self, text: str) -> None:
        if self.line.at_start:
            self._begin_line()
        self.voice.text(text)

    def say_apart(self, words: str) -> None:
        if self.line.at_start:
            self._begin_line()
        self.voice.apart(words)

    def count(self, kind: Kind, *, markup: bool = True) -> None:
        self.found[kind] = self.found.get(kind, 0) + 1
        self.line.marked_up |= markup

    def drop(self, kind: Kind, span: Span | None = None) -> None:
        """Leave out what the rule matched, and the span that it opens."""
        self.count(kind)
        self.voice.cut()
        self.span = span

    def end_block(self) -> None:
        """Close the sentence, and the item if one is open."""
        self.voice.pause()
        self.item_start = None
        self.emphasis.clear()

    def consume(self, end: int, *, spoken: bool) -> None:
        if spoken and end > self.position:
            self.line.at_start = False
            self.voice.verbatim(self.text[self.position : end])
        self.position = end

    def rescan(self, replacement: str) -> None:
        """Put other text in the place of the rule's match, and read that next."""
        self.text = replacement + self.text[self.position :]
        self.position = 0

    def ahead(self, end: re.Pattern[str]) -> str:
        """The text after the rule's match, through `end` or as far as ambiguity may hold. Call it before acting."""
        limit = self._rule_start + AMBIGUOUS
        if found := end.search(self.text, self.position, limit):
            return self.text[self.position : found.end()]
        if len(self.text) < limit and self.text[-1] != END:
            self._awaited = end, self.position - self._rule_start
            raise Undecided
        return self.text[self.position : limit]

    def aside(self, text: str) -> str:
        """A short text's spoken form, apart from the reply."""
        return own_words(text).strip()

    def _read(self, chunk: str) -> None:
        if self.position > 2 * _LOOK_BEHIND:
            self.text = self.text[self.position - _LOOK_BEHIND :]
            self.position = _LOOK_BEHIND
        self.text += chunk
        if self._awaited:
            end, offset = self._awaited
            in_reach = chunk != END and len(self.text) < self.position + AMBIGUOUS
            if in_reach and not end.search(self.text, self.position + offset):
                return
            self._awaited = None
        while (start := self.position) < len(text := self.text):
            if self.span:
                if not self.span.advance(self):
                    return
                self.span = None
                self._rewrite_past()
            elif self.line.at_start or self._waiting:
                if not self._apply_rules():
                    return
            elif stop := self.stop.search(text, start):
                self.position = stop.start()
                if self.position > start:
                    self.voice.text(text[start : self.position])
                if not self._apply_rules():
                    return
            else:
                self.position = len(text)
                self.voice.text(text[start:])
                return

    def _apply_rules(self) -> bool:
        """Consume something at the position, or return False to wait for more text."""
        text = self.text
        self._rule_start = start = self.position
        self._waiting = True
        for rule, known in rules_for(text[start : start + OPENING], self.line.at_start):
            if rule.when and not rule.when(self):
                continue
            match = known or rule.match(text, start, start + rule.reach, None, True)
            if match is None:
                continue
            if match.partial:
                if len(text) < start + rule.reach and text[-1] != END:
                    return False
                continue
            self.position = start + len(match[0])
            try:
                if rule.action(self, match) is not False:
                    self._waiting = False
                    self._rewrite_past()
                    return True
            except Undecided:
                self.position = start
                return False
            self.position = start
        self._waiting = False
        self.position += 1
        if not self.voice.swallows(text[start]):
            stop = self.stop.search(text, self.position)
            self.position = stop.start() if stop else len(text)
            self.say(text[start : self.position])
        return True

    def _rewrite_past(self) -> None:
        past = self.voice.context
        self.text = past + self.text[self.position :]
        self.position = len(past)

    def _begin_line(self) -> None:
        self.line.at_start = False
        if self.table:
            self.table.begin_line(self)
        if self.line.after_blank and not self.line.has_marker and self.line.indent < 2 and self.outline.levels:
            self.outline.interrupt()
            if self.item_start is not None:
                self.voice.pause()
                self.item_start = None


def own_words(text: str) -> str:
    """A text as it is spoken, less the transitions that repair adds."""
    scanner = Scanner()
    return scanner.voice.without_transitions(scanner.read_all(text))
