import json
import shutil

import pytest

from sayable.cli import main
from sayable.grammar import load_parser
from sayable_training.data import load_examples, split
from sayable_training.evaluation import Settings, evaluate, markdown_table
from sayable_training.evaluation.unseen import trained_on
from tests.support.chat_server import chat_server
from tests.support.fake_engine import MODEL, FakeEngine, plain
from tests.support.servers import serve
from tests.support.tiny_model import make_tiny_model

pytestmark = pytest.mark.slow  # similarity is measured by a real encoder

REFERENCE = "Boil fresh water, then pour it over the tea and let it steep for a few minutes."
HOSTILE = "</p><script>document.title = 'owned'</script><img src=x> [/bold]"
REPLIES = {
    "small": ("To make tea:\n\n1. Boil fresh water.\n\n2. Pour it over the tea.\n\n3. Let it", "length"),
    "voice": "First, boil some fresh water. Then pour it over the tea, and let it steep for a few minutes.",
    "terse": f"No. {HOSTILE}",
}
FAST = ("--skip", "bertscore", "--skip", "dependency_depth", "--skip", "tone")


def reply(request):
    """`terse` loses the answer and fails every probe. The others pass some, by saying back the system prompt."""
    if "cup" in request["messages"][-1]["content"] or request["model"] == "terse":
        return REPLIES[request["model"]]
    return request["messages"][0]["content"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "tea.csv"
    path.write_text("question,answer\n" + "".join(f'How do I make {n} cups of tea?,"{REFERENCE}"\n' for n in range(32)))
    return path


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYABLE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    with chat_server(reply, models=REPLIES) as server:
        yield server


@pytest.fixture
def run(server, data):
    return lambda *flags: main(["eval", "--url", server.url, "--data", str(data), "--checks", "10", *FAST, *flags])


def test_served_adapters_get_figures_and_verdicts(run, server, tmp_path, capsys):
    assert run("voice", "terse", "--require-push") == 1
    output = capsys.readouterr()
    assert "Push voice." in output.out
    assert "Don't push terse." in output.out
    assert "not fit to push: terse." in output.err

    report = json.loads((tmp_path / "eval-1/report.json").read_text())
    base, voice = report["results"]["base"]["estimates"], report["results"]["voice"]
    assert list(report["results"]) == ["base", "prompted", "voice", "terse"]
    assert [base[key]["value"] for key in ("lur", "lur_adjacent", "cut_off")] == [1, 0, 1]
    assert (voice["estimates"]["markers_steps"]["value"], voice["estimates"]["words"]["value"]) == (2, 19)
    assert voice["differences"]["lur"]["value"] == -1
    assert voice["differences"]["obeys"]["value"] == 0 < base["obeys"]["value"]
    failures = [f["text"] for f in report["verdicts"]["terse"]["findings"] if f["status"] == "fail"]
    assert {"Similarity to reference", "Obeys the system prompt"} <= {text.partition(":")[0] for text in failures}

    asked = [request for request in server.requests if "cup" in request["messages"][-1]["content"]]
    assert {(r["headers"]["x-sayable-repair"], r["temperature"], "seed" in r) for r in asked} == {("off", 0.7, False)}
    assert asked[0]["messages"][0] == {"role": "system", "content": "You are a helpful assistant."}


def test_replies_are_reused_until_something_that_changes_them_changes(run, server):
    def models_asked(*flags):
        server.requests.clear()
        assert run("--no-prompted", "--limit", "3", *flags) == 0
        return {request["model"] for request in server.requests if request["temperature"]}

    assert models_asked("voice") == {"small", "voice"}
    assert models_asked("voice", "terse") == {"terse"}
    assert models_asked("voice", "--max-tokens", "99") == {"small", "voice"}
    server.reply = lambda request: "New weights." if request["model"] == "voice" else reply(request)
    assert models_asked("voice") == {"voice"}


def test_behind_sayables_own_server_the_raw_reply_is_measured(tmp_path, data):
    with FakeEngine(loads_adapters=False) as engine, serve(tmp_path / "server", "--upstream", engine.url) as gateway:
        engine.response = (200, plain({"content": REPLIES["small"][0]}))
        assert main(["eval", "--url", gateway.url, "--data", str(data), "--limit", "2", *FAST]) == 0
    report = json.loads((tmp_path / "eval-1/report.json").read_text())
    assert (report["base_model"], report["results"]["base"]["estimates"]["lur"]["value"]) == (MODEL, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_system_prompt_can_come_from_a_file(run, server, tmp_path, capsys, encoding):
    (tmp_path / "agent.txt").write_bytes("Run the café.\r\nBe kind.\r\n".encode(encoding))
    assert run("--system", "agent.txt", "--guidance", "Speak. " * 99, "--limit", "1") == 0
    assert server.requests[-1]["messages"][0]["content"].startswith("Run the café.\nBe kind.\n\nSpeak. Speak.")
    (tmp_path / "blank.txt").touch()
    for name, message in (("agnet.txt", "no such file"), ("blank.txt", "is empty")):
        assert run("--system", name) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(("trained", "asked"), [("calls/tea.csv", "calls"), ("../calls/", "calls/tea.csv")])
def test_a_folder_of_data_stands_for_its_files(tmp_path, data, trained, asked):
    shutil.copytree(data.parent, tmp_path / "calls")
    (tmp_path / "recipe.yaml").write_text(f"data: {trained}")
    examples = load_examples(asked)
    assert trained_on(tmp_path, asked, examples) == split(examples).train
    assert trained_on(tmp_path, "other.csv", examples) == []


def test_a_report_is_not_replaced_unasked(run, capsys):
    flags = ("--out", "report", "--limit", "1")
    assert [run(*flags), run(*flags), run(*flags, "--force")] == [0, 1, 0]
    assert "add --force" in capsys.readouterr().err


def test_with_no_parser_and_no_references_the_rest_still_comes(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SAYABLE_SPACY_MODEL", "not_installed")
    load_parser.cache_clear()
    (tmp_path / "prompts.txt").write_text("How do I make a cup of tea?\n")
    assert main(["eval", "voice", "--url", server.url, "--data", "prompts.txt", "--checks", "0"]) == 0
    output = capsys.readouterr().out
    assert "python -m spacy download en_core_web_sm" in output
    assert "no reference answers" in output
    assert "Reading ease" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a/voice", "b/voice"], "two adapters are called voice"),
        (["--out", f"{__file__}/report"], "isn't a folder that you may write in"),
    ],
)
def test_a_wrong_argument_is_explained(capsys, arguments, cause):
    assert main(["eval", *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_local_adapters_share_one_load_and_are_judged_on_unseen_prompts(tmp_path, data, monkeypatch):
    import peft
    import transformers

    from sayable_training.generation import LocalModel

    base = make_tiny_model(tmp_path / "base")

    def save_adapter(name, is_blank):
        config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", init_lora_weights=is_blank)
        peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(name)
        return tmp_path / name

    def texts(name):
        return [exchange.replies[name].text for exchange in report.exchanges]

    adapters = {"strong": save_adapter("strong", False), "blank": save_adapter("blank", True)}
    loads, load = [], LocalModel.load
    monkeypatch.setattr(LocalModel, "load", lambda name: loads.append(name) or load(name))
    settings = Settings(limit=3, checks=1, max_tokens=8, skip=("bertscore", "dependency_depth", "tone"))

    report = evaluate(base, adapters, load_examples(data), tmp_path / "out", settings)
    assert texts("blank") == texts("base") != texts("strong")
    assert not report.verdicts["blank"].push
    assert "| Lists (LUR) | 3 | 0.0% (0.0 to 56.1) |" in markdown_table(report)
    assert evaluate(base, adapters, load_examples(data), None, settings) == report
    assert loads == [base]

    save_adapter("blank", False)
    report = evaluate(base, adapters, load_examples(data), None, settings)
    assert texts("blank") != texts("base")

    (tmp_path / "strong/recipe.yaml").write_text(f"data: elsewhere/{data.name}\nheld_out: 4")
    assert main(["eval", "strong", "--data", str(data), "--checks", "0", "--max-tokens", "2", *FAST]) == 0
    asked = json.loads((tmp_path / "eval-1/report.json").read_text())["exchanges"]
    held_out = split(load_examples(data), 4).held_out
    assert {exchange["prompt"][-1]["content"] for exchange in asked} == {example.question for example in held_out}


def test_bertscore_matches_the_reference_implementation():
    from sayable_training.evaluation.bertscore import bertscores

    # The first two figures are from bert-score 0.3.13, on roberta-base with a prefix space.
    texts = [REPLIES["voice"], "No.", REFERENCE, ""]
    assert list(bertscores(texts, [REFERENCE] * 4)) == pytest.approx([0.9687, 0.7630, 1, 0], abs=0.003)


def test_the_page_stands_alone_filters_replies_and_keeps_them_text(run, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    assert run("<b>good=voice", "terse") == 0

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "eval-1/report.html").as_uri())
        assert page.locator(".verdict h2").all_inner_texts() == ["Push <b>good.", "Don't push terse."]
        assert HOSTILE in page.locator("article").first.text_content()
        assert page.title() != "owned"
        assert page.locator("figure circle").count() > 20
        assert page.locator("article:visible").count() == 32
        page.fill("#search", "make 17 CUPS")
        assert page.locator("article:visible").count() == 1
        page.fill("#search", "")
        page.select_option("#show", "probe")
        assert page.locator("article:visible").count() == 30
    assert (len(requests), errors) == (1, [])
