"""Where the scanner stops within a line to try its rules. Everything between two stops is prose."""

import re

EMOJI = (
    "\u203c\u2049\u2139\u231a\u231b\u2328\u23cf\u23e9-\u23fa\u24c2\u25a0\u25aa-\u25ae\u25b2\u25b4-\u25bc\u25be\u25c0-\u25c7"
    "\u25c9\u25cf\u25fb-\u25fe\u2600-\u266c\u2670-\u2712\u2714-\u27bf\u2934\u2935\u2b00-\u2bff\u3030\u303d\u3297\u3299"
    "\U0001f000-\U0001faff"
)
EMOJI_PARTS = "\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f"
ARROWS = "\u2190-\u21ff\u27f5-\u27ff"
BULLETS = "•‣⁃◦▪▫●■□◆◇▸►\uf0b7\uf0a7"
UNPRINTABLE = "\x00-\x08\x0b\x0e-\x1f\x7f\ud800-\uf8ff\ufeff\ufffd"

_ALWAYS = rf"\n\f*_`~#|<&$\\\[\]{{}}【◁\u200d\u2500-\u259f{EMOJI}{EMOJI_PARTS}{ARROWS}{BULLETS}{UNPRINTABLE}"
# A number or a bracket is passed by once what follows shows that it is no list marker.
_AFTER_SPACE = r"(?<=[ \t：。，；])(?:[ \-–—=>!:;]|[0-9]++(?![^*_\\.)、])|\((?![A-Za-z]{2}))"
_ADDRESS = "[hH](?![^tT])|[wW](?![^wW])"
# A sentence that opens in lower case may be a function call, and "a)" after a colon may open a list.
_SENTENCE_START = r"(?<=[.!?:\n][ \t])[a-zA]"
_ARGUMENTS = r"\((?<=\w\()\w*+(?![^={])"

STOP = re.compile(rf"[{_ALWAYS}]|{_ARGUMENTS}|(?<![A-Za-z])(?:{_ADDRESS}|{_AFTER_SPACE}|{_SENTENCE_START})")
STOP_AT_LETTERS = re.compile(rf"{STOP.pattern}|(?<= )[b-zB-Z]")
