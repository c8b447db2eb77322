"""Links, images, addresses, citations and the brackets that are left."""

from typing import TYPE_CHECKING

from sayable.addresses import spoken_address
from sayable.kinds import Kind
from sayable.language import englishness
from sayable.lexicon import KEYPAD_WORDS, VALUE_WORDS
from sayable.rule import CONSTRUCT, Match, rule
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_ADDRESS_START = r"(?i:https?://|www\.(?=[\w-]{1,40}\.\w))"
# Punctuation belongs to an address only where more of the address follows it.
_ADDRESS = rf"{_ADDRESS_START}(?:[.,;:!?'*_~]{{0,3}}(?:[\p{{Latin}}0-9/#%&=+@$-]|\([\w%,-]{{0,64}}\))){{0,900}}+"
_ADDRESS_END = r"(?=[.,;:!?'*_~]{0,3}+(?:[^(]|\([\w%,-]{0,64}+[^)])|[\p{Latin}0-9])"
_BEFORE_VALUES = VALUE_WORDS | KEYPAD_WORDS | {"are", "or"}
# Speech engines such as ElevenLabs and Cartesia act on these.
_AUDIO_TAGS = "laughs?|laughter|laughing|chuckles?|giggles?|sighs?|whispers?|whispering|gasps?|(?:short |long )?pause"


@rule("hHwW", rf"(?<![A-Za-z0-9@./])(?P<address>{_ADDRESS}){_ADDRESS_END}", reach=CONSTRUCT)
def address(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.LINK)
    if words := spoken_address(match["address"], english=scanner.voice.english):
        scanner.say(words)
    else:
        scanner.voice.cut()
    if len(match[0]) > 900:
        scanner.span = Until(r"(?=\s)")


@rule("hH", r"(?<![A-Za-z0-9])(?i:https?:/?)(?=\f)")
def cut_off_address(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.LINK)


@rule(
    "<",
    rf"<(?:mailto:)?(?P<inside>{_ADDRESS_START}[^\s<>]{{0,900}}|[\w.+-]{{1,27}}@[\w.-]{{1,200}})(?:>|(?=\f))",
    reach=CONSTRUCT,
)
def address_in_angles(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.LINK)
    scanner.rescan(match["inside"])


def _not_french_spacing(scanner: "Scanner") -> bool:
    """French puts a space before "!", and the end of a sentence must not wait."""
    return scanner.line.at_start or scanner.voice.paused or englishness(scanner.voice.said) >= 0


@rule("!", r"(?<![^\s\[])!\[", when=_not_french_spacing)
def image(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.IMAGE, Until(r"(?=[\]\n])"))


@rule(r"\[", r"\[[^\]\n\f]{1,12}\]: (?=<?(?:https?://|www\.))", line_start=True)
def link_definition(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.LINK, Until(r"(?=\n)"))


@rule(r"\[", rf"\[(?i:{_AUDIO_TAGS})\](?=[^(])")
def audio_tag(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


# "x[1]", "row_ids[2]", "items[0]" and "items[i]" index something; "otters[1]" cites.
@rule(
    r"\[",
    r"(?:(?<=\b[A-Za-z]|_[A-Za-z]{1,16}|\b(?:arr|args|argv|array|list|nums))\[-?\d{1,3}\]"
    r"|(?<=[A-Za-z0-9_])\[(?:0|-\d|[a-z][\w+\- ]{0,12}|\d*:\d*|['\"]\w{1,20}['\"]|)\])(?:\[\w{1,3}\]){0,3}+(?=[^(\[])",
)
def index(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


def _may_cite(scanner: "Scanner") -> bool:
    voice = scanner.voice
    takes_value = voice.last_word in _BEFORE_VALUES or voice.said.endswith(("=", ":"))
    return (
        voice.started
        and not scanner.line.in_code
        and (scanner.line.at_start or not (voice.last == " " and takes_value))
    )


@rule(r"\[", r"\[[1-9]\d?(?:(?:, ?|[-–])\d\d?){0,5}(?:\](?=[^(])|(?=\]\(|\f))", when=_may_cite)
def numbered_citation(scanner: "Scanner", match: Match) -> bool:
    stands_apart = scanner.voice.last == " " and not scanner.voice.paused
    if stands_apart and match[0][1:3].isdigit() and Kind.CITATION not in scanner.found:
        return False  # sources are counted from 1, so this is a value
    scanner.drop(Kind.CITATION)
    return True


@rule("(", r"\((?=\[\d\d?\]\()")
def linked_citation(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.CITATION, _Target())


@rule(r"\[【", r"\[\^|\[(?i:citation needed|(?:source|cite|citation|ref):|(?:source|doc|ref) ?\d)|【\d[\d:]{0,8}[†】]")
def named_citation(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.CITATION, None if match[0][-1] == "】" else Until(r"】|(?=[\]\n])"))


@rule(r"\]", r"\]\(")
def link_target(scanner: "Scanner", match: Match) -> None:
    scanner.in_brackets = False
    scanner.drop(Kind.LINK, _Target())


@rule(r"\]", r"\]\[[\w -]{0,20}\]")
def link_reference(scanner: "Scanner", match: Match) -> None:
    scanner.in_brackets = False
    scanner.drop(Kind.LINK)


# A link's words go out as they come, so its bracket goes before anyone knows that it is a link.
@rule(r"\[", r"\[")
def opening_bracket(scanner: "Scanner", match: Match) -> None:
    scanner.in_brackets = scanner.line.marked_up = True
    if scanner.voice.last.isalnum() and not scanner.line.at_start:
        scanner.voice.cut()


@rule(r"\]", r"\]")
def closing_bracket(scanner: "Scanner", match: Match) -> None:
    if scanner.in_brackets:
        scanner.count(Kind.BRACKET)
    scanner.in_brackets = False
    if scanner.voice.last != ".":
        scanner.voice.cut()


class _Target:
    """A link's target and title. It may hold parentheses, and ends at the line's end if it is never closed."""

    def __init__(self) -> None:
        self._depth = 1

    def advance(self, scanner: "Scanner") -> bool:
        for position in range(scanner.position, len(scanner.text)):
            char = scanner.text[position]
            self._depth += (char == "(") - (char == ")")
            if char in "\n\f" or not self._depth:
                scanner.position = position + (char == ")")
                return True
        scanner.position = len(scanner.text)
        return False
