"""Model-written cases. Where `source` is an address, it is the public report that shows the kind of fault."""

import json
import re
from pathlib import Path

import pytest

from sayable import score, speak
from tests.core.streaming import streamed

CASES = [json.loads(line) for line in Path(__file__).with_name("speech_cases.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    spoken = speak(case["text"])
    assert [pattern for pattern in case["must_match"] if not re.search(pattern, spoken, re.IGNORECASE)] == []
    assert [pattern for pattern in case["must_not_match"] if re.search(pattern, spoken, re.IGNORECASE)] == []
    assert spoken == case["text"] or not case["unchanged"]
    assert streamed(case["text"], 1) == streamed(case["text"], 4) == speak(spoken) == spoken
    assert not score(spoken).has_list
