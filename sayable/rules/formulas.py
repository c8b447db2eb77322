"""Where LaTeX starts and ends. A dollar sign is money unless the text after it says otherwise."""

import re
from typing import TYPE_CHECKING

from sayable.kinds import Kind
from sayable.latex import COMMANDS, spoken_formula
from sayable.rule import CONSTRUCT, Match, rule
from sayable.rules.stops import EMOJI, EMOJI_PARTS, UNPRINTABLE

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_SOUNDLESS = f"[{EMOJI}{EMOJI_PARTS}{UNPRINTABLE}]"
_GROUP = r"(?P<group>\{(?:[^{}\n\f]|(?&group))*+(?:\}|(?=\f)))"
# Until it shows a command, a power or an equals sign, a formula has no word of three letters and no full stop.
_TERM = r"(?:[\d +\-*/()<>,|'_]|[A-Za-z]{1,2}(?=[^A-Za-z]))"
_DOLLAR = r"(?<![A-Za-z0-9\\$])\$(?=\S)(?!\d+(?:,| [a-z]{2}))"


def _say_formula(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.LATEX)
    words = spoken_formula(re.sub(_SOUNDLESS, "", match["formula"]), english=scanner.voice.english)
    if not words:
        scanner.voice.cut()
    elif match[0] == match["formula"]:
        scanner.say_apart(words)
    else:
        scanner.say(words)


bracketed_formula = rule(
    r"\\",
    r"(?<!\\)\\[(\[](?P<formula>(?:[^\\\n\f]|\\[^()\[\]\f]|\n(?=[^\n]))*+)(?:\\[)\]]|\\?(?=\f|\n\n))",
    reach=CONSTRUCT,
)(_say_formula)

# "$$" also rates a restaurant's prices.
display_formula = rule(
    "$",
    rf"(?<!\$)\$\$(?=[\w\\(]|-[^$]|\s{{1,8}}{_TERM}{{0,16}}[\\^=])(?P<formula>[^$\f]*+)(?:\$\$|\$?(?=\f))",
    reach=CONSTRUCT,
)(_say_formula)

long_formula = rule(
    "$",
    rf"{_DOLLAR}(?={_TERM}{{0,24}}(?:[\\^]|(?<=[A-Za-z)][^$]*)=))(?P<formula>[^$\n\f]*+)(?:(?<=[^\s\\])\$(?=\D)|(?=\f))",
    reach=CONSTRUCT,
)(_say_formula)

short_formula = rule("$", rf"{_DOLLAR}(?P<formula>{_TERM}{{1,24}}+)(?<=\S)\$(?=[^A-Za-z0-9$])")(_say_formula)

bare_command = rule(
    r"\\",
    rf"(?<![A-Za-z]|[A-Za-z]:|\\)(?P<formula>\\(?:{'|'.join(COMMANDS)})(?=[^A-Za-z]){_GROUP}{{0,2}}+)(?=[^{{])",
    reach=128,
)(_say_formula)
