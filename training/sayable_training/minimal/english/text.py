"""From tokens back to text."""

import re
from collections.abc import Iterable, Mapping

from sayable_training.minimal.english.forms import is_common_word
from sayable_training.minimal.rule import Sentence, Token

_NATIONALITY = re.compile(r"(?!Human|Urban|These)\w{2,}(an|ese)|(Engl|Brit|Span|Ir|Scott|Jew)ish|French|Greek|Dutch")


def replaced(sentence: Sentence, changes: Mapping[Token, str]) -> str:
    """The sentence with other text for some tokens. A new word for a clitic such as 's gets a space before it."""
    text = ""
    for token in sentence:
        word = changes.get(token, token.text)
        if token in changes and token.text[0] in "'’":
            text += " "
        if word:
            text += word + token.whitespace_
    return text.strip()


def joined(*parts: str) -> str:
    """Phrases as one sentence."""
    text = ""
    for part in filter(None, parts):
        text += part if not text or part[0] in ",.;:!" else f" {part}"
    return capitalised(text)


def capitalised(text: str) -> str:
    first = text.partition(" ")[0]
    return text if first[1:2].isupper() else text[:1].upper() + text[1:]  # iPhone


def inside(phrase: Sentence) -> str:
    """A phrase as it is written inside a sentence, where only a name keeps its capital."""
    first = phrase[0]
    if first.i > 0 or _is_name(first):
        return phrase.text
    return phrase.text[0].lower() + phrase.text[1:]


def _is_name(word: Token) -> bool:
    if word.text == "I" or not (word.text[1:].islower() or word.text == "A"):
        return True
    if word.pos_ in ("DET", "PRON", "NUM", "ADV", "ADP", "AUX", "VERB"):
        return False
    if word.pos_ == "ADJ":
        return bool(_NATIONALITY.fullmatch(word.text))
    if word.pos_ == "PROPN" and (word.dep_ != "compound" or word.nbor().is_title):
        return True
    return not is_common_word(word.lower_)


def words(tokens: Iterable[Token]) -> list[str]:
    """For comparing two sides: lower case, with the clitics that can mean only one word written out."""
    return [_FULL_FORMS.get(word, word) for word in (token.lower_.replace("’", "'") for token in tokens)]


_FULL_FORMS = {"n't": "not", "'ll": "will", "wo": "will", "ca": "can", "'ve": "have", "'re": "are", "'m": "am"}
