"""A PEFT folder and the store's index, as people copy and save them."""

import json

import pytest

from sayable.errors import SayableError
from sayable_server.adapters.files import CONFIG, WEIGHTS
from sayable_server.adapters.store import Store
from sayable_server.commands.adapter_folder import adapter_files
from sayable_server.errors import ApiError

VERSION = {"number": 2, "digest": "0" * 32, "pushed_at": 1, "rank": 8}
ENTRY = {"versions": [VERSION], "history": [2], "canary": None, "changes": [], "last_number": 2, "bundled": False}


def folder_with(root, *names):
    for name in names:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    return root


def test_only_the_adapter_is_taken_from_a_checkpoint_and_links_are_followed(tmp_path):
    folder_with(tmp_path, CONFIG, "blobs/0a1b", "adapter_model.bin", "optimizer.pt", "tokenizer.json")
    (tmp_path / WEIGHTS).symlink_to("blobs/0a1b")
    assert adapter_files(tmp_path) == {CONFIG: tmp_path / CONFIG, WEIGHTS: tmp_path / WEIGHTS}
    (tmp_path / "blobs" / "0a1b").unlink()
    with pytest.raises(SayableError, match="links to blobs/0a1b, which is missing"):
        adapter_files(tmp_path)


@pytest.mark.parametrize(
    ("names", "given", "cause"),
    [
        ([], "nowhere", "doesn't exist"),
        ([], "", f"has no {CONFIG}"),
        ([CONFIG], "", f"has no {WEIGHTS}"),
        ([CONFIG, WEIGHTS], WEIGHTS, "is a file"),
        ([CONFIG, "adapter_model.bin"], "", "pickle"),
        (["config.json", "model.safetensors"], "", "whole model"),
        ([f"checkpoint-50/{CONFIG}", f"checkpoint-50/{WEIGHTS}"], "", "inside it: .*checkpoint-50$"),
    ],
)
def test_a_wrong_folder_is_named_for_what_it_is(tmp_path, names, given, cause):
    with pytest.raises(SayableError, match=cause):
        adapter_files(folder_with(tmp_path, *names) / given)


def read_index(folder, entry, encoding="utf-8"):
    text = json.dumps({"format": 1, "adapters": {"voice": entry}}, indent=2)
    (folder / "index.json").write_text(text, encoding=encoding, newline="\r\n")
    return Store(folder, folder).read()


def test_an_index_that_an_editor_saved_still_opens(tmp_path):
    assert read_index(tmp_path, ENTRY, "utf-8-sig").adapters["voice"].live.number == 2


@pytest.mark.parametrize("field", ["versions", "history", "last_number"])
def test_an_index_that_lost_a_field_is_damaged_and_not_empty(tmp_path, field):
    with pytest.raises(ApiError, match="is damaged"):
        read_index(tmp_path, {name: value for name, value in ENTRY.items() if name != field})
