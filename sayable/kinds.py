"""What the scanner can find in a reply, other than lists."""

from enum import StrEnum


class Kind(StrEnum):
    """A kind of text that can't be spoken as written."""

    HEADING = "heading"
    EMPHASIS = "emphasis"
    STRIKETHROUGH = "strikethrough"
    QUOTE = "quote"
    RULE = "rule"
    TABLE = "table"
    LINK = "link"
    IMAGE = "image"
    CITATION = "citation"
    BRACKET = "bracket"
    HTML = "html"
    ESCAPE = "escape"
    EMOJI = "emoji"
    SYMBOL = "symbol"
    LATEX = "latex"
    CODE = "code"
    REASONING = "reasoning"
    TOOL_CALL = "tool_call"
    TEMPLATE_TOKEN = "template_token"
