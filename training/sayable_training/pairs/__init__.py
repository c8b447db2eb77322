"""Training data made with a teacher model."""

from sayable_training.pairs.answering import answer, fill_replies
from sayable_training.pairs.rewriting import rewrite
from sayable_training.pairs.teacher import DEFAULT_TEACHER, Outcome, open_teacher

__all__ = ["DEFAULT_TEACHER", "Outcome", "answer", "fill_replies", "open_teacher", "rewrite"]
