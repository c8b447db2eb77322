"""Simple LaTeX as English words, or as plain signs for other languages."""

import re
import unicodedata
from collections import deque

# Each sign as (English, any language).
_SIGNS = {
    "=": ("equals", "="), "+": ("plus", "+"), "-": ("minus", "−"), "*": ("times", "×"), "/": ("over", "/"),
    "<": ("is less than", "<"), ">": ("is greater than", ">"), r"\times": ("times", "×"), r"\cdot": ("times", "×"),
    r"\div": ("divided by", "÷"), r"\pm": ("plus or minus", "±"), r"\approx": ("is about", "≈"),
    r"\neq": ("is not equal to", "≠"), r"\ne": ("is not equal to", "≠"), r"\leq": ("is at most", "≤"),
    r"\le": ("is at most", "≤"), r"\geq": ("is at least", "≥"), r"\ge": ("is at least", "≥"),
    r"\infty": ("infinity", "∞"), r"\sum": ("the sum", "∑"), r"\prod": ("the product", "∏"),
    r"\int": ("the integral", "∫"), r"\lim": ("the limit", "lim"), r"\partial": ("partial", "∂"), r"\in": ("in", "∈"),
    r"\to": ("to", ","), r"\rightarrow": ("to", ","), r"\Rightarrow": ("so", ","), r"\implies": ("so", ","),
    "→": ("to", ","), "⇒": ("so", ","), "•": ("times", "×"),
    r"\propto": ("is proportional to", "∝"), r"\equiv": ("is equivalent to", "≡"), r"\sim": ("about", "≈"),
    r"\ldots": ("and so on", "…"), r"\cdots": ("and so on", "…"), r"\dots": ("and so on", "…"),
    r"\circ": ("degrees", "°"), r"\degree": ("degrees", "°"), r"\%": ("percent", "%"), r"\sin": ("sine", "sin"),
    r"\cos": ("cosine", "cos"), r"\tan": ("tangent", "tan"), r"\log": ("log", "log"), r"\ln": ("natural log", "ln"),
    r"\cup": ("union", "∪"), r"\cap": ("intersection", "∩"), r"\mid": ("given", ","), "\\\\": (",", ","),
}  # fmt: skip
_GREEK = (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda", "mu", "nu", "xi", "pi",
    "rho", "sigma", "tau", "phi", "chi", "psi", "omega",
)  # fmt: skip
for _name in _GREEK:
    _letter = unicodedata.lookup(f"GREEK SMALL LETTER {_name.replace('lambda', 'lamda')}")
    _SIGNS[f"\\{_name}"] = (_name, _letter)
    _SIGNS[f"\\{_name.capitalize()}"] = (_name, _letter.upper())

_FRACTIONS = {r"\frac", r"\dfrac", r"\tfrac"}
_TEXT = {r"\text", r"\textbf", r"\textit", r"\mathrm", r"\operatorname"}
_SILENT = {
    r"\left", r"\right", r"\quad", r"\hline", r"\qquad", r"\displaystyle", r"\boxed", r"\mathbf", r"\mathbb",
    r"\mathcal",
}  # fmt: skip
_ENVIRONMENT = {r"\begin", r"\end"}
COMMANDS = sorted(
    name[1:]
    for name in {*_SIGNS, *_FRACTIONS, *_TEXT, *_SILENT, *_ENVIRONMENT, r"\sqrt", r"\binom"}
    if name[1:].isalpha()
)

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\d+(?:(?:[.,]|\{,\})\d+)*|[^\W\d_]+|\S", re.DOTALL)
_POWERS = {"2": ("squared", "²"), "3": ("cubed", "³"), "degrees": ("degrees", ""), "°": ("", "°")}
_LOOSE_SPACE = re.compile(r" (?=[,.;:!?)²³°%'])|(?<=[($√]) | (?=\^)|(?<=\^) ")
_DEEPEST = 24


def spoken_formula(formula: str, *, english: bool) -> str:
    words = _Reader(formula, english).group(0)
    return _LOOSE_SPACE.sub("", words).strip(" ,")


class _Reader:
    def __init__(self, formula: str, english: bool) -> None:
        self._tokens: deque[str] = deque(_TOKEN.findall(formula))
        self._english = english
        self._in_text = False

    def group(self, depth: int) -> str:
        words = []
        while self._tokens:
            if self._tokens[0] == "}" and depth:
                self._tokens.popleft()
                break
            words.append(self._term(depth))
        return " ".join(filter(None, words))

    def _term(self, depth: int) -> str:
        if not self._tokens:
            return ""
        token = self._tokens.popleft()
        if depth < _DEEPEST and (words := self._structure(token, depth + 1)) is not None:
            return words
        if token in _SIGNS and not (self._in_text and len(token) == 1):
            return self._pick(*_SIGNS[token])
        if token in _SILENT or token in "{}[]|&$^_~#`*\\":
            return ""
        if token[0] == "\\":
            return token[1:] if token[1:].isalpha() or token == r"\$" else ""
        return token.replace("{,}", ",")

    def _structure(self, token: str, depth: int) -> str | None:
        if token == "{":
            return self.group(depth)
        if token in _FRACTIONS:
            return self._fraction(self._argument(depth), self._argument(depth))
        if token == r"\binom":
            top, bottom = self._argument(depth), self._argument(depth)
            return self._pick(f"{top} choose {bottom}", f"C({top}, {bottom})")
        if token == r"\sqrt":
            return self._root(depth)
        if token in (r"\sum", r"\prod", r"\int") and self._next_is("_"):
            start = self._argument(depth)
            end = self._argument(depth) if self._next_is("^") else ""
            name = self._pick(*_SIGNS[token])
            if not end:
                return self._pick(f"{name} over {start} of", f"{name} ({start})")
            return self._pick(f"{name} from {start} to {end} of", f"{name} ({start}, {end})")
        if token == "^":
            power = self._term(depth)
            spelled = (f"to the power of {power}", f"^{self._enclosed(power)}") if power else ("", "")
            return self._pick(*_POWERS.get(power, spelled))
        if token in _TEXT or token in _ENVIRONMENT:
            self._in_text = True
            words = self._term(depth)
            self._in_text = False
            if token == r"\begin" and words in ("array", "tabular"):
                self._term(depth)  # the columns' layout
            return words if token in _TEXT else ""
        return None

    def _next_is(self, token: str) -> bool:
        """Takes the next token if it is this one."""
        return bool(self._tokens and self._tokens[0] == token and self._tokens.popleft())

    def _argument(self, depth: int) -> str:
        """Without braces an argument is one character, so that `\\frac12` is a half."""
        if self._tokens and self._tokens[0].isalnum() and len(self._tokens[0]) > 1:
            token = self._tokens.popleft()
            self._tokens.extendleft([token[1:], token[0]])
        return self._term(depth)

    def _fraction(self, top: str, bottom: str) -> str:
        if not bottom:
            return top
        over = ", all over" if " plus " in top or " minus " in top else " over"
        return self._pick(f"{top}{over} {bottom}", f"{self._enclosed(top)}/{self._enclosed(bottom)}")

    def _root(self, depth: int) -> str:
        degree = "2"
        if len(self._tokens) > 2 and self._tokens[0] == "[" and self._tokens[2] == "]":
            _, degree, _ = (self._tokens.popleft() for _ in range(3))
        name = {"2": "square", "3": "cube"}.get(degree, f"{degree}th")
        under = self._argument(depth)
        return self._pick(f"the {name} root of {under}", f"{'' if degree == '2' else degree}√{self._enclosed(under)}")

    def _pick(self, english: str, signs: str) -> str:
        return english if self._english else signs

    @staticmethod
    def _enclosed(words: str) -> str:
        return f"({words})" if " " in words else words
