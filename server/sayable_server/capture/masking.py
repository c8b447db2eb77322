"""Takes email addresses and phone, card and account numbers out of a text, whether typed or transcribed.

It errs towards masking: a long number goes, whatever it stood for.
"""

import regex

_SAID_DIGIT = r"(?:zero|oh|nought|one|two|three|four|five|six|seven|eight|nine)"
_SAID_NUMBER = (
    rf"(?:(?:double|triple)[ -])?{_SAID_DIGIT}|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|hundred"
)
# Not \w, since in scripts without spaces that would take the whole sentence for a name.
_LETTERS = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{M}\d_"
_WORD = rf"[{_LETTERS}%+'.-]{{1,128}}+"
_NAME = rf"(?<![{_LETTERS}%+'.-]){_WORD}(?: (?:dot|underscore|dash) {_WORD}){{0,4}}"
_LABEL = rf"[{_LETTERS}-]{{1,63}}+"
_DOT = r"(?:\.| [(\[]?dot[)\]]? )"
_TYPED_EMAIL = regex.compile(rf"{_NAME} ?(?:[@＠]|%40) ?{_LABEL}(?:{_DOT}{_LABEL}){{1,6}}", regex.IGNORECASE)
_SAID_EMAIL = regex.compile(
    rf"{_NAME}(?<!\b(?:us|me|it|them|online|site|website|page|available|found|look)) [(\[]?at[)\]]? (?!www\b)"
    rf"{_LABEL}(?:{_DOT}{_LABEL}){{0,4}}?{_DOT}(?:com|org|net|edu|gov|info|[a-z]{{2}})\b(?:{_DOT}[a-z]{{2}}\b)?",
    regex.IGNORECASE,
)
_IBAN = regex.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_CODE = regex.compile(r"(?<![\w-])(?=[\w-]{0,40}?[A-Za-z])[A-Za-z\d][A-Za-z\d_-]{5,}+")
_PIECE = rf"(?:\d++|\b(?:{_SAID_NUMBER})\b)"
_GAP = r"(?:[\p{Zs}\p{Cf}\t\p{Pd}./,()*_]|\b(?:uh|um|dash)\b){0,6}+"
_RUN = regex.compile(rf"[+(]{{0,2}}{_PIECE}(?:{_GAP}{_PIECE})*+", regex.IGNORECASE)
_DIGITS = regex.compile(rf"\d|\b(?:double|triple|{_SAID_NUMBER})\b", regex.IGNORECASE)
# A number that only looks long: round thousands, or a range of years.
_HARMLESS = regex.compile(r"[1-9]\d{0,2}(?:,000)+|(?:1[5-9]|20)\d\d ?\p{Pd} ?(?:1[5-9]|20)\d\d")
_AFTER_CURRENCY = regex.compile(r"(?<=\p{Sc} ?)")
_CUE = "account|acct|card|pin|cv[vc]2?|code|ending|ends|last four|extension|ext|number|ssn|phone"
_AFTER_CUE = regex.compile(rf"(?<=(?<![a-z])(?:{_CUE})(?![a-z])[^\d\n]{{0,24}})", regex.IGNORECASE)
_LIST_MARKER = regex.compile(r"^[ \t>*_#-]{0,12}+\d{1,2}[.)](?=[*_]{0,2}\s)", regex.MULTILINE)
_SHORTEST, _SHORTEST_AFTER_CUE = 6, 3


def mask(text: str) -> str:
    text = _SAID_EMAIL.sub("[email]", _TYPED_EMAIL.sub("[email]", text))
    text = _IBAN.sub("[number]", text)
    text = _CODE.sub(lambda code: "[number]" if sum(map(str.isdigit, code[0])) >= _SHORTEST else code[0], text)
    return _RUN.sub(_masked_run, text)


def _masked_run(run: regex.Match[str]) -> str:
    text, start = run.string, run.start()
    digits = len(_DIGITS.findall(run[0]))
    is_long = digits >= _SHORTEST or (digits >= _SHORTEST_AFTER_CUE and _AFTER_CUE.match(text, start))
    if not is_long or _HARMLESS.fullmatch(run[0]) or (digits < 10 and _AFTER_CURRENCY.match(text, start)):
        return run[0]
    # A list's own number stays, since the list is what is to be learned from.
    marker = _LIST_MARKER.match(text, text.rfind("\n", max(0, start - 16), start) + 1)
    kept = text[start : marker.end()] + " " if marker and start < marker.end() <= run.end() else ""
    return f"{kept}[number]"
