"""Make language-model text fit to listen to."""

from sayable.kinds import Kind
from sayable.rules import compile_rules
from sayable.scoring import Score, score
from sayable.sentences import SentenceSplitter
from sayable.speaker import Speaker, speak, speak_stream

__all__ = ["Kind", "Score", "SentenceSplitter", "Speaker", "compile_rules", "score", "speak", "speak_stream"]
