"""What a study asks, and the record of one answer. Users store these records: change them only with a new FORMAT."""

import unicodedata
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayable_training.data.example import Message, digest

FORMAT = 1

Mode = Literal["listen", "read"]
Side = Literal["a", "b"]
Margin = Literal["significantly", "slightly", "negligibly"]
Ratings = dict[str, str]  # a criterion, and the option that the rater picked

MODES: tuple[Mode, ...] = ("listen", "read")
SIDES: tuple[Side, Side] = ("a", "b")
WEIGHTS: dict[Margin, int] = {"significantly": 2, "slightly": 1, "negligibly": 0}  # so "negligibly" is a tie

# Each option with its score. Too little and too much are equally bad, but the record keeps which it was.
CRITERIA = {
    "helpfulness": {"unhelpful": 0, "partly": 1, "helpful": 2},
    "relevance": {"off topic": 0, "partly": 1, "relevant": 2},
    "accuracy": {"wrong": 0, "small errors": 1, "accurate": 2},
    "informativeness": {"too little": 0, "fair": 1, "good": 2, "too much": 0},
    "length": {"too short": 0, "short": 1, "right": 2, "long": 1, "too long": 0},
    "understandability": {"hard": 0, "fair": 1, "easy": 2},
}


def rater_key(name: str) -> str:
    """The same however a name is typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str
    config: str  # the system that wrote it
    repaired: str | None = None

    @property
    def presented(self) -> str:
        """What the rater hears or reads."""
        return self.text if self.repaired is None else self.repaired

    @property
    def words(self) -> int:
        return len(self.presented.split())


class Pair(Struct, frozen=True, omit_defaults=True, dict=True):
    prompt: list[Message]
    a: Reply
    b: Reply
    conversation: str = ""

    def __post_init__(self) -> None:
        if not self.prompt or any(message.keys() != {"role", "content"} for message in self.prompt):
            raise ValueError("`prompt` must be a list of messages, each with `role` and `content`")

    @cached_property
    def id(self) -> str:
        """The same whichever reply is `a`, so a study resumes on a file that was sorted or made again."""
        return digest(self.prompt, [(reply.config, reply.text) for reply in self.ordered])

    @property
    def ordered(self) -> list[Reply]:
        return sorted((self.a, self.b), key=lambda reply: (reply.config, reply.text))

    def reply(self, side: Side) -> Reply:
        return self.a if side == "a" else self.b


class Check(Struct, frozen=True):
    """The answer that an attention check asks for."""

    choice: Side
    margin: Margin


class Judgment(Struct, frozen=True, omit_defaults=True, kw_only=True):
    format: int
    rater: str
    mode: Mode
    pair: Pair
    first: Side  # the reply that came first on the page
    choice: Side
    margin: Margin
    false_information: tuple[Side, ...] = ()
    reason: str = ""
    ratings: dict[Side, Ratings] = {}
    check: Check | None = None
    trial: str = ""
    time: str = ""
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    voice: str | None = None
    labelled_by: str | None = None  # for a record that no rater made, such as "rule" or a model's name

    def __post_init__(self) -> None:
        for ratings in self.ratings.values():
            if ratings.keys() != CRITERIA.keys() or any(ratings[name] not in CRITERIA[name] for name in CRITERIA):
                raise ValueError(f"a reply's ratings need one of the options for each of: {', '.join(CRITERIA)}")

    @property
    def chosen(self) -> Reply:
        return self.pair.reply(self.choice)

    @property
    def flagged(self) -> set[Reply]:
        return {self.pair.reply(side) for side in self.false_information}

    def lead(self, reply: Reply) -> int:
        """How far `reply` beat the other, from -2 to 2."""
        return WEIGHTS[self.margin] * (1 if reply == self.chosen else -1)
