"""Installs spaCy's English model for the tests: `python -m tests.support.parser_model`."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

MODEL = "en_core_web_sm"


def from_conda_forge():
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "model")
        create = ["micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix, "-c", "conda-forge"]
        subprocess.run([*create, f"spacy-model-{MODEL}=3.8.0"], check=True)
        for folder in [*prefix.glob(f"{MODEL}*"), *prefix.glob(f"**/site-packages/{MODEL}*")]:
            shutil.copytree(folder, Path(sysconfig.get_path("purelib"), folder.name), dirs_exist_ok=True)


if __name__ == "__main__" and not importlib.util.find_spec(MODEL):
    if shutil.which("micromamba"):
        from_conda_forge()
    elif subprocess.run([sys.executable, "-m", "spacy", "download", MODEL], check=False).returncode:
        print(f"{MODEL} could not be downloaded, so the tests that need it will be skipped.")
