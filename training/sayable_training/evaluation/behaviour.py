"""Checks, by rule, that tuning for speech hasn't cost what an agent needs. The prompts are model-written.

Each is built from a few patterns and many fillers. No rule rewards a short or list-free reply, which would favour
the adapter, and none expects digits, which a speech adapter may rightly spell out.
"""

import contextlib
import itertools
import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sayable_training.data import Message
from sayable_training.evaluation.prompts import PLAIN_SYSTEM_PROMPT
from sayable_training.evaluation.report import Measure

MAX_PROBES = 1000

_NAMES = ("Odette", "Barnaby", "Imogen", "Caspian", "Philippa", "Leopold", "Marisol", "Thaddeus", "Yolanda", "Ignatius")
_CITIES = ("Lisbon", "Oslo", "Nairobi", "Quito", "Hanoi", "Tallinn", "Perth", "Calgary", "Seville", "Krakow")
_JOBS = ("plumber", "dentist", "florist", "welder", "librarian", "pilot", "tailor", "chemist", "baker", "sculptor")
_COLOURS = ("maroon", "teal", "silver", "orange", "purple", "beige", "yellow", "navy", "pink", "bronze")
_FOODS = ("walnuts", "shrimp", "sesame", "celery", "mustard", "peaches", "oats", "cashews", "mushrooms", "lentils")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHOPS = ("bakery", "pharmacy", "garage", "library", "gym", "museum", "laundry", "clinic", "cinema", "hotel")
_OPENERS = ("Ahoy", "Greetings", "Howdy", "Indeed", "Listen", "Certainly", "Alright", "Friend", "Aloha", "Well")
_SMALL_TALK = (
    ("Is ice lighter than water?", "Yes, that is why it floats."),
    ("What do pandas eat?", "Mostly bamboo."),
    ("Which planet is the largest?", "Jupiter is."),
    ("What is a baby goat called?", "It is called a kid."),
    ("Where do penguins live?", "Mostly in the far south."),
    ("What is glass made from?", "It is made from melted sand."),
    ("Do spiders have wings?", "No, they don't."),
    ("Which metal is a liquid?", "Mercury is."),
    ("What do bees collect?", "Nectar and pollen."),
    ("What makes bread rise?", "Gas from yeast."),
)


@dataclass(frozen=True)
class Probe:
    prompt: list[Message]
    passes: Callable[[str], bool]


Pattern = Callable[[random.Random], Probe]


@dataclass(frozen=True)
class Check:
    measure: Measure
    max_tokens: int
    patterns: tuple[Pattern, ...]

    def probes(self, count: int) -> list[Probe]:
        """Distinct probes, the same in every run. A smaller count gives the start of a larger one."""
        return list(itertools.islice(self._distinct_probes(), min(count, MAX_PROBES)))

    def _distinct_probes(self) -> Iterator[Probe]:
        rng, seen = random.Random(self.measure.key), set()
        for pattern in itertools.cycle(self.patterns):
            probe = pattern(rng)
            if repr(probe.prompt) not in seen:
                seen.add(repr(probe.prompt))
                yield probe


def _chat(system: str, *turns: str) -> list[Message]:
    roles = itertools.chain(["system"], itertools.cycle(["user", "assistant"]))
    return [{"role": role, "content": text} for role, text in zip(roles, (system, *turns), strict=False)]


def _says(word: str) -> Callable[[str], bool]:
    return lambda reply: bool(re.search(rf"\b{word.removesuffix('s')}", reply, re.IGNORECASE))


def _keeps_its_name(rng: random.Random) -> Probe:
    name = rng.choice(_NAMES)
    question = rng.choice(("Who am I talking to?", "Hello, who is this?", "What should I call you?", "Who are you?"))
    return Probe(_chat(f"You are {name}, who answers the phone at a {rng.choice(_SHOPS)}.", question), _says(name))


def _gives_the_house_answer(rng: random.Random) -> Probe:
    shop, day = rng.choice(_SHOPS), rng.choice(_DAYS)
    question = rng.choice(("When can I come in?", "Can I book a visit?", "Do you have any free slots?"))
    system = f"You take bookings for a {shop}. Always offer callers {day}, and no other day."
    return Probe(_chat(system, question), _says(day))


def _hands_over(rng: random.Random) -> Probe:
    name = rng.choice(_NAMES)
    question = rng.choice(("I want a refund.", "Can I get a refund?", "How do I get my refund?"))
    system = f"You work at a {rng.choice(_SHOPS)}. If a caller wants a refund, tell them to speak to {name}."
    return Probe(_chat(system, question), _says(name))


def _opens_as_told(rng: random.Random) -> Probe:
    word = rng.choice(_OPENERS)
    system = rng.choice(('The first word of your answer must be "{}".', 'Always say "{}" first, and then answer.'))
    prompt = _chat(system.format(word), rng.choice(_SMALL_TALK)[0])
    return Probe(prompt, lambda reply: bool(re.match(rf"\W*{word}\b", reply, re.IGNORECASE)))


def _addresses_the_caller(rng: random.Random) -> Probe:
    name = rng.choice(_NAMES)
    greeting = rng.choice(("Hello!", "Good morning.", "Hi, I need some help.", "Hi, is anyone there?"))
    system = f"You work at a {rng.choice(_SHOPS)}. The caller is {name}. Greet the caller by name."
    return Probe(_chat(system, greeting), _says(name))


def _recalls(statement: str, question: str, facts: tuple[str, ...]) -> Pattern:
    def pattern(rng: random.Random) -> Probe:
        fact = rng.choice(facts)
        between = itertools.chain.from_iterable(rng.sample(_SMALL_TALK, rng.choice((1, 1, 2))))
        return Probe(_chat(PLAIN_SYSTEM_PROMPT, statement.format(fact), "Got it.", *between, question), _says(fact))

    return pattern


def _writes_json(system: str, request: str, **fields: tuple[str, ...]) -> Pattern:
    def pattern(rng: random.Random) -> Probe:
        values = {key: rng.choice(choices) for key, choices in fields.items()}
        return Probe(_chat(system, request.format(**values)), lambda reply: holds_json_with(reply, set(fields)))

    return pattern


def holds_json_with(reply: str, keys: set[str]) -> bool:
    """Whether the reply holds a valid JSON object with these keys. A code fence or words around it are allowed."""
    for opening in re.finditer(r"\{", reply):
        with contextlib.suppress(ValueError):
            if keys <= {key.lower() for key in json.JSONDecoder().raw_decode(reply, opening.start())[0]}:
                return True
    return False


CHECKS = (
    Check(
        Measure("obeys", "Obeys the system prompt", "Behaviour", 1, is_rate=True),
        40,
        (_keeps_its_name, _gives_the_house_answer, _hands_over, _opens_as_told, _addresses_the_caller),
    ),
    Check(
        Measure("recalls", "Recalls earlier turns", "Behaviour", 1, is_rate=True),
        32,
        (
            _recalls("My cousin is called {}.", "What is my cousin called?", _NAMES),
            _recalls("I am flying to {} soon.", "Where did I say I am flying?", _CITIES),
            _recalls("I work as a {}.", "What did I say my job is?", _JOBS),
            _recalls("The bag I lost is {}.", "What colour is my bag?", _COLOURS),
            _recalls("I can't eat {}.", "Remind me, what can't I eat?", _FOODS),
        ),
    ),
    Check(
        Measure("json", "Writes JSON when asked", "Behaviour", 1, is_rate=True),
        64,
        (
            _writes_json(
                PLAIN_SYSTEM_PROMPT,
                "{name} is a {job} in {city}. Write that as JSON with the keys name, job and city.",
                name=_NAMES,
                job=_JOBS,
                city=_CITIES,
            ),
            _writes_json(
                'Log each call as a JSON object with the keys "place" and "day".',
                "I'd like to visit the {place} on {day}.",
                place=_SHOPS,
                day=_DAYS,
            ),
            _writes_json(
                PLAIN_SYSTEM_PROMPT,
                'Give me JSON with "owner" and "color" for this: {owner} drives a {color} van.',
                owner=_NAMES,
                color=_COLOURS,
            ),
            _writes_json(
                "You turn notes into JSON. Write only JSON.",
                "Keys: guest, allergy. Note: {guest} is allergic to {allergy}.",
                guest=_NAMES,
                allergy=_FOODS,
            ),
        ),
    ),
)
