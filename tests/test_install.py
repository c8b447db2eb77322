"""A plain install, from a wheel and from a git URL, serves from outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from sayable.cli import COMMANDS
from sayable_server.settings import DEFAULT_MODEL
from tests.support.calls import ask, post, stream, text_of
from tests.support.environments import ROOT, uv
from tests.support.fake_engine import FakeEngine, says
from tests.support.servers import serve

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that changes count before they are committed."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test"]
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=test"], cwd=ROOT, check=True)
    subprocess.run(["git", "checkout", "--quiet", "--", "."], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_serves_without_torch(repository, tmp_path, source):
    if source == "wheel":
        uv("build", "--quiet", "--out-dir", tmp_path / "dist", repository)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"
    venv = tmp_path / "venv"
    uv("venv", "--quiet", "--python", sys.executable, venv)
    uv("pip", "install", "--quiet", "--python", venv, "--constraint", ROOT / "constraints.txt", requirement)
    assert not [*venv.glob("lib/*/site-packages/torch*"), *venv.glob("lib/*/site-packages/numpy*")]

    command = [venv / "bin" / "sayable"]
    with FakeEngine(DEFAULT_MODEL) as engine, serve(tmp_path, "--upstream", engine.url, command=command) as server:
        engine.script = says("It is **ready**.")
        assert text_of(stream(server, ask(model=DEFAULT_MODEL))) == "It is ready."
        assert server.adapters("list").returncode == 0
        assert post(server, ask(model="voice")).status_code == 200
        assert list(venv.glob("lib/*/site-packages/sayable_server/bundled_adapters/voice/*.safetensors"))

    extras = {"serve --engine embedded": "local"} | {name: each.extra for name, each in COMMANDS.items() if each.extra}
    for arguments, extra in extras.items() if source == "wheel" else ():
        refusal = subprocess.run([*command, *arguments.split()], cwd=tmp_path, capture_output=True, text=True)
        assert (refusal.returncode, f"pip install '.[{extra}]'" in refusal.stderr) == (1, True), refusal.stderr
