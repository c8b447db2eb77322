"""What was never meant for the caller: reasoning, tool calls and template tokens. And JSON, which is for a program."""

from typing import TYPE_CHECKING

import regex

from sayable.kinds import Kind
from sayable.rule import Match, rule
from sayable.spans import Bracketed, Until

if TYPE_CHECKING:
    from sayable.scanner import Scanner

REASONING_TAGS = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis|inner_monologue|seed:think"
TOOL_TAGS = (
    "tool_calls?|toolcall|tool_use|tool_code|function_calls?|functioncall|function|invoke|tool_response|tool_result"
    "|tools|minimax:tool_call|seed:tool_call"
)
_ROLE = r"(?:system|user|assistant|model|tool)"
_CALL_REACH = 160
_JSON_CALL = (
    r'(?:\[\s*)?\{\s*(?:"(?:tool_calls?|function_call|recipient_name|tool_uses)"\s*:|"function"\s*:\s*\{'
    r'|"type"\s*:\s*"(?:function|tool_use|function_call)"|"id"\s*:\s*"call_|"arguments"\s*:\s*\{'
    r'|"(?:name|tool|tool_name|function|action)"\s*:\s*"[\w.-]+"\s*,\s*'
    r'"(?:arguments|parameters|args|params|input|tool_input|action_input)"\s*:'
    r'|"name"\s*:\s*"[a-z]+_\w*"?,? ?"?\w*"?\f)'
).replace('"', "[\"']")  # Python's quotes too
# A name in snake or camel case with arguments, or any name with a quoted keyword argument.
_FUNCTION_CALL = (
    r"(?:print\((?=default_api))?(?:functions\.|default_api\.)?"
    r"[a-z][a-z0-9]{0,20}+(?:[_A-Z]\w{0,48}+\((?=\s*(?:\w+ ?=[^=]|[{\"'])|\)[\n\f])"
    r"|\((?=\w{2,20}=[\"']|\{\"))"
)


@rule("<", r"<(?=[^/|｜!?<\-\w]|<[^S/])")
def less_than(scanner: "Scanner", match: Match) -> None:
    """Spares a sign that can open no tag the trial of every rule for tags."""
    scanner.say("<")


@rule(
    "<",
    rf"<(?P<name>{REASONING_TAGS}|{TOOL_TAGS}|script|style|pre)>(?= [a-z])",
    when=lambda scanner: scanner.voice.mid_phrase,
)
def block_tag_as_subject(scanner: "Scanner", match: Match) -> None:
    """In "use the <think> tag" nothing opens, and the rest of the reply must not be lost."""
    scanner.count(Kind.HTML)
    scanner.say_apart(match["name"])


def _outside_code(scanner: "Scanner") -> bool:
    return not scanner.line.in_code


@rule("<", rf'(?i)<(?:(?P<tag>{REASONING_TAGS})(?:>| \w+=)|(?P<tag>details) type="reasoning")', when=_outside_code)
def reasoning(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.REASONING, Until(f"(?i:</{match['tag']}>)"))


@rule(r"<\[◁", r"(?i)\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking|think)\|>", when=_outside_code)
def reasoning_token(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.REASONING, Until(r"(?i:\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking|/think)\|>)"))


@rule("<", rf"(?i)<(?P<tag>{TOOL_TAGS})(?:[>=]| name=)", when=_outside_code)
def tagged_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Until(f"(?i:</{regex.escape(match['tag'])}>)"))


@rule(r"\[", r"\[TOOL_REQUEST\]")
def bracketed_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Until(r"\[END_TOOL_REQUEST\]"))


@rule("A", r"Action: [\w.-]{1,64}\r?\nAction Input: ?+(?=.)", line_start=True, reach=_CALL_REACH)
def react_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Bracketed() if scanner.next_char == "{" else Until(r"(?=\n)"))


@rule("<", rf"(?i)</(?:(?P<reasoning>{REASONING_TAGS})|{TOOL_TAGS})>")
def stray_closer(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.REASONING if match["reasoning"] else Kind.TEMPLATE_TOKEN)


@rule("<", r"<\|channel\|>(?:(?P<reasoning>analysis)|(?P<call>commentary to=)|final|commentary(?=<))")
def channel(scanner: "Scanner", match: Match) -> None:
    if match["reasoning"] or match["call"]:
        scanner.drop(Kind.TOOL_CALL if match["call"] else Kind.REASONING, Until(r"<\|(?:end|call)\|>"))
    else:
        scanner.drop(Kind.TEMPLATE_TOKEN)


@rule("<", r"<[|｜](?:python_tag|START_ACTION|tool[_▁]calls?(?:[_▁]section)?(?:[_▁]begin|_start)?)[|｜]>", reach=48)
def call_token(scanner: "Scanner", match: Match) -> None:
    closer = r"<[|｜](?:eo[mt]_id|END_ACTION|/tool_calls?|tool_call_end|tool[_▁]calls(?:_section)?[_▁]end)[|｜]>"
    scanner.drop(Kind.TOOL_CALL, Until(closer))


@rule(
    r"\[",
    r"\[TOOL_CALLS\](?:\s*[\w.-]+(?:\[ARGS\])?\s*(?=\{)|\s*+(?=[^\w.-])|\s*[\w.-]++(?=[^\[{]))",
    reach=_CALL_REACH,
)
def mistral_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Bracketed() if scanner.next_char in "[{" else None)


@rule("<", rf"(?:<\|(?:im_start|start|start_header_id)\|>|<start_of_turn>){_ROLE}")
def turn_header(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TEMPLATE_TOKEN)


@rule(
    r"<\[",
    r"<[|｜][\w▁/]{1,40}(?:[|｜]>|[|｜]?(?=\f))|</?s>|<(?:start_of_turn|end_of_turn|eos|bos|pad|unk)>|<</?SYS>>|\[/?(?:INST|THINK)\]",
    reach=48,
)
def template_token(scanner: "Scanner", match: Match) -> bool:
    if scanner.in_ssml and match[0] in ("<s>", "</s>"):
        return False
    scanner.drop(Kind.TEMPLATE_TOKEN)
    return True


@rule(r"{\[", rf"(?={_JSON_CALL})", reach=_CALL_REACH)
def json_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Bracketed())


@rule("`", rf"```(?:json)?\s*(?={_JSON_CALL})", reach=_CALL_REACH)
def fenced_call(scanner: "Scanner", match: Match) -> None:
    scanner.drop(Kind.TOOL_CALL, Until("```"))


@rule(r"a-z\[", rf"(?:(?<![^\n])|(?<=[.!?:\n][ \t]))\[?{_FUNCTION_CALL}", reach=_CALL_REACH)
def function_call(scanner: "Scanner", match: Match) -> None:
    if scanner.line.in_code or scanner.item_start is not None or scanner.table or scanner.line.in_heading:
        # It is being explained, not made. The space keeps it from looking like a call once the markup is gone.
        scanner.say(match[0].lstrip("[").replace("(", " ("))
    else:
        scanner.drop(Kind.TOOL_CALL, Bracketed(depth=match[0].count("(") + match[0].count("[")))


# Inside a sentence, or after a capital, the name has already gone out: waiting for it would delay every word.
call_arguments = rule("(", r"""(?<=[a-z]{2}(?:_[a-z]|[A-Z])[a-z]\w{0,48})\((?=[a-z]\w{1,20}=[^=]|\{["'])""")(
    function_call.action
)


@rule(
    r"{\[",
    r'(?=\{\s*["}]|\[\s*(?:[{"]|\](?=\s*\f)|\[\s*[-\d"\[{]|(?:true|false|null|-?[\d.]+)\s*(?:,|\]\s*\f)))',
    when=lambda scanner: not scanner.voice.started and not scanner.line.has_marker and not scanner.table,
    reach=_CALL_REACH,
)
def json_data(scanner: "Scanner", match: Match) -> None:
    scanner.span = Bracketed(spoken=True)


@rule("{", r'\{\{|\{(?=\s{0,16}")')
def opening_brace(scanner: "Scanner", match: Match) -> None:
    """Data inside prose, or a template's placeholder, is read without its braces."""
    scanner.braces += len(match[0])
    scanner.drop(Kind.BRACKET)


@rule("}", r"\}", when=lambda scanner: scanner.braces)
def closing_brace(scanner: "Scanner", match: Match) -> None:
    scanner.braces -= 1
    scanner.voice.cut()
