"""What the stages that make or choose replies share."""

from pathlib import Path

import sayable
from sayable_training.data import Example
from sayable_training.pairs import fill_replies
from sayable_training.pipeline.stage import Job
from sayable_training.responders import LocalAdapter, LocalBase, Sampling

MOST_WORDS = 80
LEAST_EASE = 55
FEW_WORDS = 15  # reading ease means little below this: "Antananarivo." scores -386


def is_worth_imitating(reply: str | None) -> bool:
    """Transcripts hold the very habits that training is meant to remove."""
    if not reply:
        return False
    score = sayable.score(reply)
    is_easy = score.words < FEW_WORDS or (score.reading_ease or 0) >= LEAST_EASE
    return score.is_json or (not score.has_list and not score.unspeakable and score.words <= MOST_WORDS and is_easy)


def own_replies(examples: list[Example], job: Job, max_tokens: int) -> list[Example]:
    """The examples, each completed by the model as the earlier stages left it."""
    base = LocalBase(job.recipe.model)
    student = LocalAdapter(base, job.adapter) if job.adapter else base
    sampling = Sampling(max_tokens=max_tokens, seed=job.recipe.seed)
    return fill_replies(examples, student, job.folder / "student.progress", sampling)


def teacher_journal(job: Job) -> Path:
    return job.folder / "teacher.progress"
