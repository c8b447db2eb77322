"""Emoji, arrows and characters that have no sound."""

from typing import TYPE_CHECKING

from sayable.items import lead_in, opening_word
from sayable.kinds import Kind
from sayable.language import englishness, words_of
from sayable.lexicon import BEFORE_ICONS, ICONS, MENU_WORDS, NEGATIONS
from sayable.rule import Match, rule
from sayable.rules.stops import ARROWS, EMOJI, EMOJI_PARTS, UNPRINTABLE

if TYPE_CHECKING:
    from sayable.scanner import Scanner

TICKS = "✓✔✅☑"
CROSSES = "✗✘❌✖❎🚫⛔"

_SIGNS = {"➕": "+", "➖": "−", "✖": "×", "➗": "÷", "🔟": "10", "‼": "!", "⁉": "?"}
_RIGHT_ARROWS = "→⇒⟶⟹↦➡➔➜➝➞⮕"
_ARROW_WORDS = {"←": "from", "⟵": "from", "↑": "up", "↓": "down", "↔": "to and from", "⇄": "to and from"}


@rule(r"\-=<" + ARROWS + _RIGHT_ARROWS, rf"(?<=\s)(?:--?>|==?>|<-->?(?= )|<->)|[{ARROWS}{_RIGHT_ARROWS}]")
def arrow(scanner: "Scanner", match: Match) -> None:
    voice, sign = scanner.voice, match[0]
    scanner.count(Kind.SYMBOL)
    if sign.isascii():
        sign = "→" if sign[0] != "<" else "↔" if sign[-1] == ">" else "←"
    if scanner.line.at_start or voice.paused or not voice.english:
        voice.pause("." if scanner.line.at_start else ",")
    elif sign not in _RIGHT_ARROWS:
        scanner.say_apart(_ARROW_WORDS.get(sign, ""))
    elif voice.said[-1].isdigit() or MENU_WORDS.isdisjoint(words_of(lead_in(scanner))):
        scanner.say_apart("to")
    else:
        voice.pause(",")
        scanner.say_apart("then")


@rule(">", r"(?<=\p{L}[\"”]? )>(?= [*\"“]{0,2}\p{Lu}\p{L})", when=lambda scanner: not scanner.line.at_start)
def menu_path(scanner: "Scanner", match: Match) -> bool:
    if MENU_WORDS.isdisjoint(words_of(lead_in(scanner))) or not scanner.voice.english:
        return False
    scanner.count(Kind.SYMBOL)
    scanner.voice.pause(",")
    scanner.say_apart("then")
    return True


@rule(TICKS + CROSSES, rf"[{TICKS}{CROSSES}]\ufe0f?+ ?+(?=\r?[\n\f])", when=lambda scanner: not scanner.line.at_start)
def tick_as_answer(scanner: "Scanner", match: Match) -> bool:
    """After "Refundable:" or an item, it is the whole answer. After a sentence it only decorates."""
    voice = scanner.voice
    if not voice.said.endswith(":") and (scanner.item_start is None or voice.paused):
        return False
    scanner.count(Kind.EMOJI)
    voice.pause(":")
    scanner.say(yes_or_no(match[0][0], voice.said))
    return True


@rule(CROSSES, rf"[{CROSSES}]\ufe0f?+(?= )", line_start=True)
def cross_as_bullet(scanner: "Scanner", match: Match) -> bool:
    """Without its cross, "❌ Free returns" would promise them."""
    decorates = not scanner.voice.started and match[0][0] != "🚫"  # as in "❌ Your payment failed"
    if decorates or opening_word(scanner) in NEGATIONS:
        return False
    scanner.voice.may_pause("paragraph")
    scanner.drop(Kind.EMOJI)
    scanner.voice.lead(f"{yes_or_no(match[0][0], scanner.voice.said).capitalize()}: ")
    return True


def yes_or_no(mark: str, context: str) -> str:
    words = ("yes", "no") if englishness(context) >= 0 else ("+", "−")
    return words[mark in CROSSES]


def _say_icon(scanner: "Scanner", match: Match) -> bool:
    if scanner.line.at_start or englishness(scanner.voice.said) < 0:
        return False
    scanner.count(Kind.EMOJI)
    scanner.say_apart(ICONS[match[0]])
    return True


# In "tap ⚙️" and "Status: 🟢" the picture stands for a word.
icon_as_noun = rule("".join(ICONS), ".", when=lambda scanner: scanner.voice.last_word in BEFORE_ICONS)(_say_icon)
icon_as_value = rule("🟢🟡🟠🔴👍👎", r"(?<=: ).(?= ?\r?[\n\f])")(_say_icon)


@rule("★⭐", r"(?P<stars>[★⭐]\ufe0f?){1,10}+☆{0,9}+(?=[^★⭐☆\ufe0f])")
def rating(scanner: "Scanner", match: Match) -> bool:
    stars, voice = len(match.captures("stars")), scanner.voice
    counted = stars == 1 and voice.said[-1:].isdigit() and not scanner.line.at_start
    if not counted and stars == 1 and "☆" not in match[0]:
        return False
    scanner.drop(Kind.EMOJI)
    unit = "stars" if voice.english else ""
    scanner.say_apart(unit if counted else f"{stars} {unit}".strip())
    return True


@rule("➕➖✖➗🔟‼⁉", r"(?<=\d ?)[➕➖✖➗]|[🔟‼⁉]")
def sign(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.EMOJI)
    scanner.say(_SIGNS[match[0]])


@rule("♠♣♥♦", r"(?<=\b(?:[2-9AKQJ]|10))[♠♣♥♦]")
def playing_card(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


@rule("❤♥", r"(?<=\b(?:I|[Ww]e) )[❤♥]")
def heart_as_verb(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.EMOJI)
    scanner.say_apart("love")


@rule(f"{EMOJI}:;", rf"[{EMOJI}]|(?<= )[:;]-?[)(D](?=[\s.!])|(?<!\S):[a-z][a-z_]{{2,23}}:(?=[\s.!])")
def emoji(scanner: "Scanner", match: Match) -> None:
    voice = scanner.voice
    if scanner.line.at_start and not scanner.line.has_marker:
        voice.may_pause("paragraph")  # it stands where a bullet would
    else:
        voice.may_pause("emoji")
    scanner.drop(Kind.EMOJI)
    scanner.emoji_end = voice.length


def _after_emoji(scanner: "Scanner") -> bool:
    return scanner.emoji_end == scanner.voice.length


# A joiner that follows a letter is part of the word, as in Sinhala and Persian.
@rule("\u200d", f"\u200d[{EMOJI}{ARROWS}]?+(?=.|\\n)", when=_after_emoji)
def joined_emoji(scanner: "Scanner", match: Match) -> None:
    scanner.voice.cut()


@rule(EMOJI_PARTS, f"[{EMOJI_PARTS}]")
def emoji_part(scanner: "Scanner", match: Match) -> None:
    if match[0] == "\u20e3":
        scanner.count(Kind.EMOJI)


@rule(UNPRINTABLE, f"[{UNPRINTABLE}]")
def unprintable(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.SYMBOL, markup=False)
