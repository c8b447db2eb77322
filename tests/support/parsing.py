import pytest

from sayable.grammar import is_parser_installed

needs_parser = pytest.mark.skipif(
    not is_parser_installed(), reason="spaCy's model is missing. Run: python -m tests.support.parser_model"
)
