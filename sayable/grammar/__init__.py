"""What a dependency parse says of a text. The server and training both use it, and spaCy loads only when asked."""

from sayable.grammar.measures import depth, is_passive, main_verb, sentences
from sayable.grammar.parser import MissingParser, is_parser_installed, load_parser

__all__ = ["MissingParser", "depth", "is_parser_installed", "is_passive", "load_parser", "main_verb", "sentences"]
