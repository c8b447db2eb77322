"""HTML, entities and escapes go. The tags that steer a speech engine stay."""

import html
from typing import TYPE_CHECKING

from sayable.items import begin_item, opening_word
from sayable.kinds import Kind
from sayable.outline import Style
from sayable.rule import Match, rule
from sayable.rules.leaks import REASONING_TAGS, TOOL_TAGS
from sayable.rules.tables import Table, spoken_heading
from sayable.spans import Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

_CONTROL = "speak|break|flush|prosody|emphasis|phoneme|voice|lang|audio|emotion|speed|volume"
_CONTROL += "|amazon:[a-z]+|mstts:[a-z-]+"
_SPELLED = "spell|dtmf|say-as"
_BLOCKS = "p|div|br|hr|h[1-6]|ul|ol|li|dl|dt|dd|table|thead|tbody|tfoot|tr|caption|blockquote|section|article|header"
_BLOCKS += "|footer|nav|main|aside|details|summary|figure|figcaption|center|html|head|body|title|form"
_INLINE = "a|b|i|u|em|strong|span|small|big|mark|sub|sup|code|kbd|tt|var|samp|abbr|cite|q|ins|font|img|label|button"
_INLINE += "|input|meta|link|time|wbr|td|th|answer|response|output"
_UNSPOKEN = {"script": Kind.CODE, "style": Kind.CODE, "pre": Kind.CODE, "svg": Kind.IMAGE}
_UNSPOKEN |= {"del": Kind.STRIKETHROUGH, "strike": Kind.STRIKETHROUGH}
_BLOCK_NAMES = {*_BLOCKS.split("|"), *(f"h{level}" for level in range(1, 7))}
_KNOWN = "|".join([_BLOCKS, _INLINE, *_UNSPOKEN])
_ALL_NAMES = "|".join([_KNOWN, _CONTROL, _SPELLED, REASONING_TAGS, TOOL_TAGS]).split("|")
_SUPERSCRIPT = str.maketrans("0123456789-+n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ")
_REST_OF_TAG = r">|(?=\n\n)"


@rule("<", rf"<(?P<name>{_SPELLED})(?=[ >])")
def spelled_out(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])
    scanner.span = Until(r"</[\w-]{1,8}>|/>|(?=\n)", spoken=True)


@rule("<", rf"</?(?P<name>{_CONTROL})(?=>| ?/| [\w:-]+=)|<(?P<name>sub)(?= alias)|<mark(?= name)")
def control_mark(scanner: "Scanner", match: Match) -> None:
    scanner.in_ssml |= match["name"] in ("speak", "sub")
    scanner.say(match[0])
    scanner.span = Until(r">|(?=\n)", spoken=True)


@rule("<", r"</?(?:p|s|sub)>", when=lambda scanner: scanner.in_ssml)
def ssml_structure(scanner: "Scanner", match: Match) -> None:
    scanner.say(match[0])


@rule("<", r"</?(?P<name>[a-z][\w-]{0,20}) ?/?>", when=lambda scanner: scanner.line.in_code)
def tag_as_subject(scanner: "Scanner", match: Match) -> None:
    scanner.say_apart(match["name"])


@rule("<", r"<sup>(?P<power>[-+]?\d{1,3}|n)</sup>")
def superscript(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.HTML)
    scanner.say(match["power"].translate(_SUPERSCRIPT))


@rule("<", r"<!--|<!(?i:doctype)|<\?xml")
def comment(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.HTML, Until("-->" if match[0] == "<!--" else _REST_OF_TAG))


def _before_rows(scanner: "Scanner") -> bool:
    return scanner.html_table is not None and scanner.html_table.awaits_rows


@rule(
    "<",
    r"(?i)<th(?: (?:(?!span=)[^<>\f])*+)?>(?P<heading>(?:[^<\f]|</?(?:b|i|em|strong)>)*+)</th>",
    when=_before_rows,
    reach=256,
)
def column_heading(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.HTML)
    if scanner.html_table:
        scanner.html_table.headings.append(spoken_heading(scanner, match["heading"]))


# Attributes need a "=", which tells a tag from "a<b and b>c".
@rule("<", rf"(?i)<(?P<closing>/)?(?P<name>{_KNOWN})(?: ?/?>|(?P<attributes> +[\w:-]+ ?=))")
def html_tag(scanner: "Scanner", match: Match) -> None:
    name, opening = match["name"].lower(), not match["closing"]
    if name in _UNSPOKEN and opening:
        scanner.drop(_UNSPOKEN[name], Until(f"(?i:</{name}>)"))
        return
    if name in ("table", "tr", "td", "th"):
        _follow_table(scanner, name, opening, merged="span" in (match["attributes"] or ""))
    if name == "li" and opening:
        _list_item(scanner)
    elif name in ("td", "th") or (name == "br" and scanner.table):
        scanner.voice.may_pause("cell")
        scanner.voice.cut()
        scanner.voice.space(" ")
    elif name in ("ul", "ol") and opening:
        scanner.html_lists = [*scanner.html_lists[-8:], 0 if name == "ol" else None]
    elif name in _BLOCK_NAMES and name != "li":
        if name in ("ul", "ol") and scanner.html_lists:
            scanner.html_lists.pop()
        scanner.end_block()
        scanner.line.at_start = True
    elif name == "img":
        scanner.voice.cut()
    if opening:
        scanner.count(Kind.HTML)
    scanner.line.marked_up = True
    if match["attributes"]:
        scanner.span = Until(_REST_OF_TAG)


def _follow_table(scanner: "Scanner", name: str, opening: bool, *, merged: bool) -> None:
    table = scanner.html_table
    # After a merged cell, counting cells no longer tells the column.
    if table and (name == "table" or merged):
        table.end_line(scanner, last=True)
        scanner.html_table = None
    elif table and name == "tr":
        table.end_line(scanner, last=False)
    elif table and opening:
        table.next_cell(scanner)
    if name == "table" and opening:
        scanner.html_table = Table([], bordered=True)


def _list_item(scanner: "Scanner") -> None:
    scanner.line.indent = 2 * len(scanner.html_lists)
    if scanner.html_lists and (number := scanner.html_lists[-1]) is not None:
        begin_item(scanner, Style.NUMBER, number + 1, opening_word(scanner) or "")
        scanner.html_lists[-1] = number + 1
    else:
        begin_item(scanner, Style.BULLET, 0)
    scanner.line.at_start = True


@rule("<", r"(?:</|(?<![A-Za-z0-9<])<(?=[a-z|]))(?P<name>[a-z_|]{0,16})(?: [a-z]{0,10})?(?=\f)")
def cut_off_tag(scanner: "Scanner", match: Match) -> bool:
    if not any(name.startswith(match["name"].rstrip("|")) for name in _ALL_NAMES):
        return False
    scanner.drop(Kind.HTML)
    return True


@rule("&", r"&lt;/?(?P<name>[a-z]\w{0,12})&gt;", when=lambda scanner: not scanner.in_ssml)
def escaped_tag(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.ESCAPE)
    scanner.say_apart(match["name"])


@rule("&", r"&(?:[a-zA-Z][a-zA-Z0-9]{1,9}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
def entity(scanner: "Scanner", match: Match) -> bool:
    character = html.unescape(match[0])
    if scanner.in_ssml and character in "&<>\"'":
        return False  # the speech engine parses this as XML
    if character.endswith(";") and len(character) > 1:
        return False  # not an entity, or only its start is one
    scanner.count(Kind.ESCAPE)
    scanner.rescan(" " if character.isspace() else character)
    return True


@rule(r"\\", r"\\\*(?=[\d#]|\*\*)")
def escaped_star_key(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.ESCAPE)
    scanner.say("*")


@rule(r"\\", r"(?<=[.!?:\n] ?)\\n(?=\\n|\p{Lu}|[-*] |\d\. )(?<!\b[A-Za-z]:..)")
def escaped_line_end(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.ESCAPE)
    scanner.rescan("\n")


# A backslash in a path, as in C:\temp\_old or \\server, escapes nothing.
@rule(r"\\", r"(?<!\\|[A-Za-z]:(?:\\[\w.-]{1,24}){0,8})\\(?=[^\w\\/\"']|_)")
def escape(scanner: "Scanner", match: Match) -> None:
    scanner.count(Kind.ESCAPE)
