"""Asterisks, underscores, backticks and tildes: markup in one place, and a key, a product or a name in the next."""

from typing import TYPE_CHECKING

from sayable.kinds import Kind
from sayable.lexicon import KEYPAD_WORDS
from sayable.rule import Match, rule
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_DUNDERS = "init|main|name|str|repr|len|call|dict|doc|file|all|class|eq|hash|iter|next|new|enter|exit|future|proto"
_GESTURES = "chuckles|clears throat|gasps|giggles|grins|laughs|nods|pauses|shrugs|sighs|smiles|whispers|winks"
_AFTER_WORDS = ".,;:!?)\"'”’"
_NAMES = {"*": "star", "_": "underscore"}


def _between_words(scanner: "Scanner") -> bool:
    return scanner.line.at_start or not scanner.voice.last.isalnum()


def _after_keypad_word(scanner: "Scanner") -> bool:
    return bool(scanner.voice.gap) and scanner.voice.last_word in KEYPAD_WORDS


@rule("*", r"\*\*(?P<code>\*[\d#](?:\*?[\d#]){0,10}+)\*\*(?=[^*])", when=_between_words)
def code_in_bold(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.EMPHASIS)
    scanner.say(match["code"])


@rule("*", r"\*[\d*#]{0,24}#(?=[^\d*#])|\*\d{1,6}(?=[^\d*#])", when=_after_keypad_word)
def dialled_code(scanner: "Scanner", match: Match) -> bool:
    if match[0].startswith("**") and not match[0][2].isdigit():
        return False
    scanner.say(match[0])
    return True


@rule("*", r"(?:\*{5}|\*{3})(?=[ .,])", when=_after_keypad_word)
def star_key_in_emphasis(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.EMPHASIS)
    scanner.say("*")


# Without a word such as "dial", "*67" is a code only if no asterisk closes it soon, as in "*50 euros*".
@rule(
    "*",
    r"(?<![*\w])(?:\*\*?[\d#][\d*#]{0,20}#(?=[^\d*#])|\*\d{1,3}+(?=(?:[^*\n\f.!?]|\.\d){0,22}+(?:[^*]|(?<= )\*)))",
    when=lambda scanner: not scanner.emphasis and _between_words(scanner),
)
def star_code(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


# Spoken as "**", it would be taken for bold.
@rule("*", r"(?<= )\*\*(?= to )", when=lambda scanner: not scanner.emphasis and not scanner.line.at_start)
def star_key_twice(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.SYMBOL)
    scanner.say("star star")


# Its hyphens go too, or the digits that are left would be a negative number.
@rule("*", r"\*{3,4}(?:-\*{2,4}){0,3}-(?=\d{4})", when=_between_words)
def masked_digits(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.SYMBOL)


@rule("*", rf"\*(?:{_GESTURES})(?: [a-z]{{2,10}}ly)?\*(?=[^*])", when=lambda scanner: scanner.voice.paused)
def stage_direction(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.EMPHASIS)


@rule("_", rf"__(?:{_DUNDERS})__|_id(?=\W)|_[a-z]{{1,16}}_[a-z\d]{{1,10}}+(?=[^_]|_[a-z])", when=_between_words)
def underscored_name(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


@rule("_", r"_{4}|___(?=[\s.,?!])", when=lambda scanner: not scanner.emphasis)
def blank_to_fill(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.SYMBOL, Until("(?=[^_])"))
    if scanner.voice.english:
        scanner.say_apart("blank")


@rule("*_", r"\*{1,4}+(?=[^*])|_{1,4}+(?=[^_])|\*{5}|_{5}")
def delimiter(scanner: "Scanner", match: Match) -> None:
    run, voice = match[0], scanner.voice
    before = " " if scanner.line.at_start else voice.last
    after = scanner.next_char if len(run) < 5 else run[0]
    if _closes(scanner.emphasis, run, before, after):
        _close(scanner, run)
    elif _is_literal(scanner, run, before, after):
        scanner.say(run)
    elif scanner.line.in_code and len(run) < 3 and voice.english:
        scanner.say_apart(" ".join(_NAMES[char] for char in run))
    elif len(run) > 3:
        scanner.drop(Kind.SYMBOL if after.isdigit() else Kind.EMPHASIS, Until(f"(?=[^{run[0]}])"))
    else:
        scanner.count(Kind.EMPHASIS)
        opens = not after.isspace() and (before == " " or after not in _AFTER_WORDS)
        if opens and len(scanner.emphasis) < 8:
            scanner.emphasis.append(run)
        elif before == " ":
            voice.cut()


def _closes(opened: list[str], run: str, before: str, after: str) -> bool:
    if not opened or opened[-1][0] != run[0]:
        return False
    if before == " ":
        return len(run) > 1 and run == opened[-1] and not after.isalnum()
    if _is_word_character(after):
        return run == opened[-1] and not (_is_word_character(before) and (len(run) == 1 or after.isdigit()))
    return True


def _close(scanner: "Scanner", run: str) -> None:
    left = len(run)
    while left > 0 and scanner.emphasis and scanner.emphasis[-1][0] == run[0]:
        opener = scanner.emphasis.pop()
        if len(opener) > left:
            scanner.emphasis.append(opener[left:])
        left -= len(opener)
    scanner.emphasis_end = scanner.voice.length
    if scanner.voice.last in "!?: ":
        scanner.voice.cut()  # so that "**Ready?**:" gets one mark


def _is_literal(scanner: "Scanner", run: str, before: str, after: str) -> bool:
    joins = _is_word_character(before) and _is_word_character(after)
    alone = before in " (\"'“‘" and (after.isspace() or after in _AFTER_WORDS) and after + before not in ('" ', "' ")
    if run[0] == "_":
        return joins or (len(run) == 1 and (alone or _is_word_character(before) or before in "/\\"))
    recent = scanner.voice.said[-2:]
    operand = not scanner.line.at_start and (recent[-1:].isdigit() or recent[-1:] == ")" or _is_variable(recent))
    if len(run) == 1:
        return joins or alone or (operand and before != " ") or before + after in ("/.", "\\.")
    power = (
        len(run) == 2 and operand and (after == " " if before == " " else _is_word_character(after) or after in "(-")
    )
    return power or (after == "@" and before != " ")


def _is_variable(recent: str) -> bool:
    return _is_word_character(recent[-1:]) and not recent[:-1].isalpha()


def _is_word_character(char: str) -> bool:
    """Scripts from Devanagari on put emphasis right against the next word, so only earlier ones count."""
    return char.isalnum() and char < "\u0900"


@rule("`", r"`(?P<symbol>[-+*#>|_~]{1,3})`")
def quoted_symbol(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.CODE)
    symbol = match["symbol"]
    if symbol[0] in _NAMES and scanner.voice.english:
        scanner.say_apart(" ".join(_NAMES.get(char, "") for char in symbol).strip())
    else:
        scanner.say(f'"{symbol[0]}"')


@rule("`", r"(?<=[A-Za-z])`(?=(?:[dmst]|ll|re|ve)[ .,!?\n\f])", when=lambda scanner: not scanner.line.in_code)
def apostrophe(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.SYMBOL, markup=False)
    scanner.say("'")


@rule("`", r"`{1,8}+(?=[^`])|`{9}")
def inline_code(scanner: "Scanner", match: Match) -> None:
    if not scanner.line.in_code:
        scanner.count(Kind.CODE)
    scanner.line.in_code = not scanner.line.in_code


# Struck words are wrong words, so they go. With no closing mark in the sentence, only the tildes do.
@rule("~", r"~~[^\s~](?:[^~\n\f.!?]|[.!?](?=\S)){0,200}+~~", reach=256)
def strikethrough(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.STRIKETHROUGH)


@rule("~", "~~")
def stray_tildes(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.STRIKETHROUGH, Until("(?=[^~])"))
