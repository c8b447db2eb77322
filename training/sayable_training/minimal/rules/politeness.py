"""Chosen: "Please send the form by Friday." Rejected: "Send the form by Friday." """

from sayable_training.minimal.english.clause import is_manner, main_clause
from sayable_training.minimal.english.forms import verb_lemmas
from sayable_training.minimal.english.text import inside, joined, words
from sayable_training.minimal.rule import Doubt, Rule, Sentence, Skip

MARKERS = ("please", "kindly")
# These open wishes, thanks and suppositions, which ask for nothing.
_NO_REQUEST = ("thank", "welcome", "hope", "say", "suppose", "imagine", "sound", "love", "wish", "got")
_WITH_THE_VERB = ("always", "never", "just", "simply", "only")


def detect(sentence: Sentence) -> bool | None:
    clause = main_clause(sentence)
    if clause is None or not clause.is_command or _asks_nothing(sentence):
        return None
    return any(word.lower_ in MARKERS for word in sentence)


def _asks_nothing(sentence: Sentence) -> bool:
    verb, following = sentence.root.lower_, words(sentence.doc[sentence.root.i + 1 : sentence.root.i + 2])
    if verb in ("look", "have"):
        return following in (["forward"], ["like"], ["fun"], ["a"], ["you"])
    return verb in _NO_REQUEST or (verb == "let" and following == ["'s"])


def transform(sentence: Sentence) -> str:
    clause = main_clause(sentence)
    if clause is None or detect(sentence) is None:
        raise Skip("it is not a command")
    start = clause.finite.i
    if clause.verb.nbor().text == ",":
        raise Doubt("it may not be a command")
    if markers := [word for word in sentence if word.lower_ in MARKERS]:
        marker = markers[0]
        if len(markers) > 1 or marker.i > start:
            raise Doubt("please doesn't come just once, before the verb")
        return joined(sentence[: marker.i].text, sentence[marker.i + 1 + (marker.nbor().text == ",") :].text)
    if clause.verb.lower_ not in verb_lemmas(clause.verb.lower_) or clause.is_run_on:
        raise Doubt("it may not be a command")
    while start and (sentence[start - 1].lower_ in _WITH_THE_VERB or is_manner(sentence[start - 1])):
        start -= 1
    if start and sentence[start - 1].text != "," and sentence[start - 1].pos_ not in ("ADV", "CCONJ"):
        raise Doubt("it is unclear where the command starts")
    return joined(sentence[:start].text, "please", inside(sentence[start:]))


def validate(chosen: Sentence, rejected: Sentence) -> bool:
    plain = [word for word in words(chosen) if word not in (*MARKERS, ",")]
    return plain == [word for word in words(rejected) if word != ","]


RULE = Rule(
    "politeness",
    detect,
    transform,
    validate,
    request="Give a command.",
    examples=(
        "Call our support line with your order number so that we can trace it.",
        "Ask your employer in writing for the reasons, and keep a copy of the reply.",
        "Open the settings page and choose a new password for your account.",
    ),
    openings=("Check the", "Ask for", "Contact the"),
)
