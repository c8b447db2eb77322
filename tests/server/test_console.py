"""The console in real Chromium. Set SAYABLE_SCREENSHOTS to a folder to keep pictures of each screen."""

import os
import re
import threading

import pytest

import sayable
from tests.support.calls import ask, stream
from tests.support.fake_engine import BREAK, MODEL, FakeEngine, chunk, says
from tests.support.loras import write_lora
from tests.support.programs import program
from tests.support.servers import eventually, serve

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
LISTED = "Pack these:\n\n1. **Tent** and pegs\n2. Food for two days 😀"
# Headless Chromium has no voice, so this takes the utterances that the page hands to it.
EAVESDROP = "window.heard = []; speechSynthesis.speak = (utterance) => heard.push(utterance.text);"


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.complaints = []
    page.on("console", lambda line: line.type in ("error", "warning") and page.complaints.append(line.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("dialog", lambda dialog: page.complaints.append(f"A script ran: {dialog.message}"))
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert page.complaints == []
    assert all(url.startswith("http://127.0.0.1:") for url in urls)


def look(page, name):
    """Nothing may stick out of a phone's screen or a wide one."""
    for width, scheme in ((340, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        eventually(lambda width=width: page.evaluate("document.documentElement.scrollWidth") <= width)
        if folder := os.environ.get("SAYABLE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/console-{name}-{width}.png", full_page=True)


def refresh(page):
    page.locator("#span").dispatch_event("change")


def test_the_overview_goes_from_empty_to_busy_to_broken(page, tmp_path):
    with (
        FakeEngine() as engine,
        FakeEngine() as second,
        serve(tmp_path, "--upstream", engine.url, "--upstream", second.url) as server,
    ):
        page.goto(server.url)
        expect(page.locator("#health")).to_have_text("Ready")
        expect(page.locator("#no-traffic")).to_contain_text(f"curl {server.url}/v1/chat/completions")
        expect(page.locator("#canaries")).to_contain_text("None is running")
        look(page, "empty")

        second.stop()
        eventually(lambda: server.metric("sayable_replica_up") == 1)
        for seed, params in enumerate([{}, {"canary": 50}]):
            lora = write_lora(tmp_path / f"lora-{seed}", seed=seed)
            assert server.push("voice", lora, force=True, **params).status_code == 200
        for number in range(4):
            engine.script = says("It is sunny." if number else LISTED)
            stream(server, ask(model="voice@1"))
        for number in range(12):
            stream(server, ask(f"Question {number}", model="voice@2" if number < 2 else MODEL))
        refresh(page)
        row = page.locator("#versions tr", has_text="voice@1")
        expect(row.locator("th, td")).to_contain_text(["live", "4", "25%", "0%"])
        expect(page.locator("#repairs")).to_contain_text(re.compile("List1.*Emoji1"))
        expect(page.locator("#canaries")).to_contain_text(re.compile("voice@2.*50% of calls.*To rollback"))
        expect(page.locator("#changes")).to_contain_text("Canary started voice@2")
        expect(page.locator("#health")).to_have_text("1 of 2 replicas down")
        expect(page.locator("#replicas .entry", has_text=second.url)).to_contain_text("down")
        expect(page.locator(".chart canvas")).to_have_count(4)
        look(page, "busy")

        chart = page.locator("#chart-lur .u-over")
        box, tip = chart.bounding_box(), chart.locator(".tip")
        for x in range(int(box["width"]) - 1, 0, -20):
            page.mouse.move(box["x"] + x, box["y"] + 50)
            if tip.is_visible():
                break
        expect(tip).to_contain_text("0% spoken")

        engine.stop()
        eventually(lambda: server.metric("sayable_engine_up") == 0)
        refresh(page)
        expect(page.locator("#problem")).to_contain_text("The engine can't be reached")
        assert page.complaints == []
        server.stop()
        refresh(page)
        expect(page.locator("#problem")).to_contain_text("The gateway can't be reached. These figures are from")
        look(page, "unreachable")
        page.goto("about:blank")
        page.complaints[:] = [line for line in page.complaints if "net::ERR_" not in line]


def test_the_playground_marks_repairs_reads_aloud_stops_and_shows_failures(page, engine, gateway):
    page.add_init_script(EAVESDROP)
    page.goto(f"{gateway.url}/#playground")
    side = page.locator(".side").first
    engine.script = says(LISTED)
    page.get_by_label("What the caller says").fill("What should I pack?")
    page.keyboard.press("Enter")
    expect(page.locator(".side .scores table")).to_have_count(2)
    assert [request["messages"][0]["content"] for request in engine.requests] == ["What should I pack?"] * 2
    spoken = sayable.speak(LISTED)
    assert side.locator(".heard .text").text_content() == spoken
    assert side.locator(".written .text").text_content() == LISTED
    assert side.locator("del").all_text_contents() == ["1. **", "**", "2.", "😀"]
    assert "First," in side.locator("ins").all_text_contents()
    expect(side.locator("tr", has_text="List").locator("td")).to_have_text(["2 items", "None"])
    for part, text in ((".heard", spoken), (".written", LISTED)):
        side.locator(part).get_by_role("button", name="Listen").click()
        assert "".join(page.evaluate("heard.splice(0)")) == text
    look(page, "playground")

    engine.script = [chunk("It was a long time ago. And"), threading.Event()]
    page.get_by_role("button", name="Ask both").click()
    expect(side.locator(".heard .text")).to_contain_text("long time ago")
    page.locator("#stop").click()
    eventually(lambda: engine.open_requests == 0)
    expect(side.locator(".failure")).to_be_hidden()

    engine.script = [chunk("Half a "), BREAK]
    page.get_by_role("button", name="Ask both").click()
    expect(side.locator(".failure")).to_contain_text("stopped in the middle of the reply")


def test_keys_are_asked_for_and_html_stays_text(page, tmp_path):
    keys = {"SAYABLE_API_KEY": "caller"}
    with FakeEngine(HOSTILE) as engine, serve(tmp_path, "--upstream", engine.url, env=keys) as server:
        lora = write_lora(tmp_path / "lora")
        assert server.push("<img src=x onerror=alert(1)>", lora, force=True).status_code == 400
        assert server.push("voice", lora, force=True, reason=HOSTILE).status_code == 200
        engine.script = says(f"**See** {HOSTILE}")
        stream(server, ask(model=HOSTILE), {"authorization": "Bearer caller"})

        def enter(key):
            page.get_by_label("Key", exact=True).fill(key)
            page.keyboard.press("Enter")

        page.goto(server.url)
        enter("wröng")
        expect(page.locator("#wrong-key")).to_be_visible()
        expect(page.locator("#overview")).to_be_hidden()
        look(page, "locked")
        page.get_by_role("link", name="API", exact=True).click()
        expect(page.get_by_text("/v1/chat/completions", exact=True)).to_be_visible()
        page.go_back()
        enter((server.data_dir / "admin-key").read_text())
        for part in ("#legend", "#versions", "#changes"):
            expect(page.locator(part)).to_contain_text(HOSTILE)

        page.get_by_role("link", name="Playground", exact=True).click()
        enter("caller")
        page.get_by_role("button", name="Ask both").click()
        expect(page.locator(".written .text")).to_have_text([f"**See** {HOSTILE}"] * 2)
        assert {request["model"] for request in engine.requests[-2:]} == {HOSTILE, *engine.adapters}
        engine.script = [{"error": {"message": HOSTILE, "code": 400}}]
        page.get_by_role("button", name="Ask both").click()
        expect(page.locator(".failure").first).to_have_text(HOSTILE)
        expect(page.locator("main img, main script")).to_have_count(0)

        page.get_by_role("button", name="Forget key").click()
        expect(page.locator("#unlock")).to_be_visible()
        page.goto("about:blank")


def test_the_api_page_shows_every_operation(page, gateway):
    page.goto(f"{gateway.url}/docs")
    paths = gateway.http.get("/openapi.json").json()["paths"]
    expect(page.locator("details.card")).to_have_count(sum(map(len, paths.values())))
    page.get_by_text("/v1/chat/completions", exact=True).click()
    expect(page.locator(".field", has_text="temperature")).to_contain_text("number (at least 0, at most 2)")
    look(page, "api")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#overview")).to_be_visible()
    expect(page.locator("#api")).to_be_hidden()
