"""The page in headless Chromium."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support import Process, require
from tests.web.support import COIN, all_snapshots, flips, lines, write_config

MARKUP = '<img src=x onerror="document.title=1">"\n'
ESTIMATORS = COIN | {
    "many": COIN["coin"],
    "mix": {"model": "categorical", "categories": ["red", "blue"]},
    "die": {"model": "bernoulli", "prior": {"points": [0.2, 0.5, 0.9], "weights": [1, 1, 1]}},
    "level": {"model": "normal", "key": "id"},
    "empty": COIN["coin"],
}


def post(url, topic, events):
    requests.post(f"{url}/v1/topics/{topic}/events", lines(events)).raise_for_status()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    config = write_config(folder, ESTIMATORS)
    with Process("run", "-c", config, "--port", 0, "--data-dir", folder) as service:
        coins = [*flips("a", 70, 100), *flips("b", 20, 100), *flips(MARKUP, 50, 100)]
        post(service.url, "coin", [*coins, {"id": "<script>", "success": "<b>"}])
        post(service.url, "many", (e for key in range(45) for e in flips(f"k{key:02}", key, 50)))
        post(service.url, "mix", [{"category": "red"}] * 30 + [{"category": "blue"}] * 10)
        post(service.url, "die", flips("", 5, 10))
        post(service.url, "level", [{"id": "lone", "value": 3}])
        yield service.url


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, url):
    """Every test also shows that the page makes no error and asks no other host."""
    page, problems = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda asked: asked.url.startswith(url) or problems.append(asked.url))
    page.goto(url)
    yield page
    page.close()
    assert problems == []


def names(page):
    return page.locator("#rows .name")


def test_bars_lie_where_the_intervals_do(page, url):
    expect(names(page)).to_have_text([MARKUP, "a", "b"])
    ticks = [
        (float(t.inner_text()[:-1]) / 100, t.bounding_box())
        for t in page.locator("#axis span").all()
    ]
    (low, left), (high, right) = [
        (at, box["x"] + box["width"] / 2) for at, box in (ticks[0], ticks[-1])
    ]
    for bar, snapshot in zip(page.locator(".bar").all(), all_snapshots(url, "coin"), strict=True):
        box = bar.bounding_box()
        ends = [
            low + (x - left) / (right - left) * (high - low)
            for x in (box["x"], box["x"] + box["width"])
        ]
        interval = snapshot["interval"]
        assert ends == pytest.approx([interval["lower"], interval["upper"]], abs=0.01)


def test_markup_stays_text(page):
    expect(page.locator("#detail-key")).to_have_text(MARKUP)
    expect(page.locator("#rejections code")).to_have_text('{"id": "<script>", "success": "<b>"}')
    expect(page.locator("main img, main script")).to_have_count(0)


def test_the_chosen_key_updates_live_and_survives_a_reload(page, url):
    post(url, "many", flips("live", 10, 100))
    page.get_by_role("button", name="many").click()
    page.get_by_label("Search keys").fill("LIV")
    expect(names(page)).to_have_text(["live"])
    page.get_by_role("button", name="live").click()
    expect(page.locator("#density .label")).to_have_text("MAP 10%")
    expect(page.locator("#density .prior, #density .posterior, #density .shade")).to_have_count(3)
    post(url, "many", flips("live", 890, 900))
    expect(page.locator("#detail-estimate")).to_have_text("90.0%")
    assert page.locator("#band .posterior").bounding_box()["height"] > 40
    page.reload()
    expect(page.locator("#detail-key")).to_have_text("live")


def test_sorting_and_paging(page):
    page.get_by_role("button", name="many").click()
    page.get_by_label("Search keys").fill("k")
    page.get_by_label("Order").select_option(label="Surely highest")
    expect(names(page)).to_have_text([f"k{key:02}" for key in range(44, 24, -1)])
    for expected in ("21 to 40 of 45 keys", "41 to 45 of 45 keys"):
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#range")).to_have_text(expected)
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    page.get_by_role("button", name="Previous").click()
    expect(names(page).first).to_have_text("k24")


def test_every_kind_of_posterior_is_shown(page):
    page.get_by_role("button", name="mix").click()
    page.get_by_label("Order").select_option(label="Least certain")
    expect(page.locator("#detail-estimate")).to_have_text("75%")
    page.get_by_label("Category").select_option("blue")
    expect(page.locator("#density .label")).to_have_text("MAP 25%")
    page.get_by_role("button", name="die").click()
    expect(page.locator("#density .posterior")).to_have_count(3)
    page.get_by_role("button", name="level").click()
    expect(page.locator("#detail-interval")).to_have_text("too few events")
    page.get_by_role("button", name="empty").click()
    expect(page.locator("#empty")).to_contain_text("No events yet")
    expect(page.locator("#detail")).to_be_hidden()


def test_dark_mode_and_a_phone(page):
    def brightness():
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    light = brightness()
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50 < 200 < light
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    expect(page.locator("#density svg")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_page_of_another_origin_can_neither_post_nor_read(browser, url, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as other, browser.new_page() as page:
        threading.Thread(target=other.handle_request).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        outcomes = page.evaluate(
            """async ([url, body]) => (await Promise.allSettled([
                fetch(`${url}/v1/topics/empty/events`, {method: "POST", mode: "no-cors", body}),
                fetch(`${url}/v1/estimators`),
            ])).map((outcome) => outcome.status)""",
            [url, lines(flips("forged", 1, 1)).decode()],
        )
    assert (outcomes[1], all_snapshots(url, "empty")) == ("rejected", [])


def test_the_page_takes_the_token_as_a_password_and_notices_an_outage(browser, tmp_path):
    config = write_config(tmp_path, COIN, web={"token": {"env": "TOKEN"}})
    arguments = ("run", "-c", config, "--port", 0, "--data-dir", tmp_path)
    with (
        Process(*arguments, env={"TOKEN": "sesame"}) as service,
        browser.new_page(http_credentials={"username": "", "password": "sesame"}) as page,
    ):
        page.goto(service.url)
        expect(page.get_by_role("status")).to_have_text("Live")
        assert service.stop() == 0
        expect(page.get_by_role("status")).to_have_text("Offline")
        assert "sesame" not in service.log
