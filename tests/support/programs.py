"""Outside programs that the tests drive."""

import os
import shutil

import pytest

from tests.support.environments import ROOT


def program(*names):
    """The path of a program that is installed, or that `.ci/run` has put in `.tools`. Without it, the test skips."""
    path = f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not installed. `.ci/run` shows where to get it.")
