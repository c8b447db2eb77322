"""Compares adapters with their base model on the same prompts, and says whether to push each one."""

from sayable_training.evaluation.comparison import Settings, evaluate
from sayable_training.evaluation.report import Report, Verdict
from sayable_training.evaluation.terminal import markdown_table, print_report

__all__ = ["Report", "Settings", "Verdict", "evaluate", "markdown_table", "print_report"]
