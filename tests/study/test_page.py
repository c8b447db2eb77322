"""The real command in real Chromium. Set SAYABLE_SCREENSHOTS to a folder to keep pictures of each screen."""

import io
import os
import shutil
import wave
from array import array

import pytest

from sayable_training.study.attention import results
from sayable_training.study.journal import read_judgments
from sayable_training.study.judgment import CRITERIA, Pair, Reply
from tests.study.studies import pair, study_process, write_lines

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

HOSTILE = '<img src=x onerror="document.title=`owned`"><b>Bold</b></textarea> &amp;'


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 800})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def look(page, name):
    """Nothing may stick out of a phone's screen or a wide one."""
    for width, scheme in ((340, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SAYABLE_SCREENSHOTS"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True, animations="disabled")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def start(page, name):
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type(name)
    press(page, "Enter")


@pytest.mark.slow
def test_a_rater_listens_cant_choose_early_reloads_and_finishes(page, tmp_path):
    pytest.importorskip("piper")
    rows = [
        Pair([{"role": "user", "content": question}], Reply(short, "tuned"), Reply(long, "untrained"))
        for question, short, long in [
            ("Is snow warm?", "Never.", "Snow is frozen."),
            ("Do owls fly?", "Sure.", "Owls glide."),
        ]
    ]
    pairs, out = write_lines(tmp_path / "pairs.jsonl", rows), tmp_path / "out.jsonl"
    traffic, clips = [], []

    def record(route):
        response = route.fetch()
        traffic.append(f"{response.url} {response.headers} {route.request.post_data}".encode() + response.body()[:300])
        if "/clips/" in response.url:
            clips.append(response.body())
        route.fulfill(response=response)

    page.route("**/api/**", record)
    with study_process(pairs, "--out", out, "--check-every=0") as study:
        page.goto(study.url)
        start(page, "rater-1")
        choice, heard = page.get_by_role("radio", name="Reply 1"), page.locator(".heard")
        expect(page.locator("#trial")).to_be_visible()
        press(page, "1", "s", "Enter")
        expect(choice).not_to_be_checked()
        look(page, "listen-locked")

        page.evaluate("void (window.setTimeout = () => 0)")  # until the reload, no clip follows by itself
        press(page, "w")
        expect(heard).to_have_count(1)
        expect(choice).to_be_disabled()
        page.reload()
        expect(page.locator("#trial")).to_be_visible()
        expect(page.locator(".heard .title")).to_have_text("Reply 1")
        expect(choice).to_be_disabled()
        press(page, "Space")
        expect(choice).to_be_enabled()
        expect(heard).to_have_count(3)
        press(page, "2", "a", "f", "Enter")
        expect(page.locator("#problem")).to_have_text("Say briefly why.")
        page.keyboard.type("was a lot easier, 1 fact")  # shortcuts are plain letters here
        look(page, "listen-answered")
        press(page, "Enter")

        expect(page.locator("#count")).to_have_text("Pair 2 of 2")
        [first] = read_judgments(out)
        expect(choice).to_be_disabled()
        expect(choice).to_be_enabled()  # the second pair plays unasked
        choice.click()
        page.get_by_role("radio", name="Negligibly").click()
        page.get_by_label("Why is it better?").fill("much the same")
        page.get_by_role("button", name="Save and continue").dblclick()
        expect(page.locator("#summary")).to_contain_text("2 answers")
        look(page, "finished")

    assert (first.margin, first.reason, first.voice) == (
        "significantly",
        "was a lot easier, 1 fact",
        "piper en_US-ljspeech-medium",
    )
    assert (first.choice != first.first, first.false_information) == (True, (first.first,))
    assert len(out.read_text().splitlines()) == 2
    for secret in (b"snow", b"never", b"owls", b"tuned", b"untrained"):
        assert not any(secret in message.lower() for message in traffic)
    assert len(set(clips)) == 6
    for clip in clips:
        with wave.open(io.BytesIO(clip)) as sound:
            assert sound.getnframes() > 0.2 * sound.getframerate()
            assert max(array("h", sound.readframes(sound.getnframes()))) > 5000


def test_a_rater_reads_and_rates_with_a_key_through_a_kill(page, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYABLE_STUDY_KEY", "clé+1")
    steps = "Here is how:\n\n1. **Unplug** the amplifier.\n2. Match the red lead to the red socket.\n3. Test it."
    pairs, out = write_lines(tmp_path / "pairs.jsonl", [pair(a=HOSTILE, b=steps)]), tmp_path / "out.jsonl"
    flags = (pairs, "--out", out, "--mode=read", "--ratings")

    def rate():
        press(page, "Enter", *"321333", *"111111")  # Enter goes to the first rating that is missing

    with study_process(*flags) as study:
        page.goto(study.url)
        page.get_by_label("Access key").fill("wrong")
        press(page, "Enter")
        expect(page.locator("#notice")).to_contain_text("isn't right")
        page.get_by_label("Access key").fill("clé+1")
        press(page, "Enter")
        expect(page.locator("#welcome")).to_be_visible()
        look(page, "welcome")
        start(page, "<i>rater-2")
        expect(page.locator("#trial")).to_be_visible()
        assert HOSTILE in page.locator(".text").all_text_contents()
        assert page.locator("img, b, i").count() == 0
        press(page, "1", "s")
        rate()
        page.keyboard.insert_text(HOSTILE)
        page.reload()
        expect(page.get_by_label("Why is it better?")).to_have_value(HOSTILE)
        look(page, "read")
        press(page, "Enter")
        expect(page.locator("#clips")).to_contain_text("Attention check")

    press(page, "1", "s")
    rate()
    page.keyboard.insert_text("unsaved")
    press(page, "Enter")
    expect(page.locator("#problem")).to_contain_text("can't be reached")

    with study_process(*flags, port=study.port):
        press(page, "Enter")
        expect(page.locator("#notice")).to_contain_text("restarted")
        page = page.context.browser.new_page()  # as on another day
        page.goto(f"{study.url}#key=cl%C3%A9+1&rater=%3CI%3ERATER-2")
        start(page, "")
        expect(page.locator("#known")).to_be_visible()
        press(page, "Enter")
        expect(page.locator("#trial")).to_be_visible()
        assert (page.url, page.locator("#count").inner_text()) == (study.url, "Pair 2 of 2")
        texts = page.locator(".text").all_text_contents()
        number = 1 if "Attention" in texts[1] else 2
        page.get_by_role("radio", name=f"Reply {number}").click()
        page.get_by_role("radio", name=texts[number].split()[-2]).click()
        rate()
        page.keyboard.insert_text("as asked")
        press(page, "Enter")
        expect(page.locator("#finished")).to_be_visible()

    first, _ = saved = read_judgments(out)
    assert (first.rater, first.reason, results(saved)) == ("<i>rater-2", HOSTILE, [True])
    assert list(first.ratings[first.first].values()) == ["helpful", "partly", "wrong", "good", "right", "easy"]
    assert list(first.ratings[first.first]) == list(CRITERIA)
