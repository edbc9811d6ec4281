"""The review page loses no verdict, judges nothing unseen, and claims only what it knows."""

import os
import threading
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from astropy.io import fits
from catalogues import read_verdicts
from folders import mock_hdu
from oddities import write_cutouts

import radiosift
from radiosift.core.quality import Quality
from radiosift.review.verdict_store import VerdictStore

pytest.importorskip("selenium")

from browsing import needs_chromium, reviewing, reviewing_here, shared_browser
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

pytestmark = needs_chromium

REJECTION = b'{"row": 1, "new": {"verdict": "reject"}, "old": {"verdict": ""}}'
PRESSED = "[...document.querySelectorAll('[aria-pressed=true]')].map((each) => each.answer)"


@pytest.fixture
def cutouts(tmp_path):
    return write_cutouts(tmp_path / "cutouts", point=3, double=2)


def visiting(server):
    browser = shared_browser()
    browser.visit(server.url)
    return browser


def on_disk(folder):
    return {Path(each.file).name: each.verdict or each.score for each in read_verdicts(folder)}


def wait_for(browser, words, name="status"):
    browser.until(lambda: words in browser.text(name))


def choose(browser, menu, value):
    Select(browser.find_element("id", menu)).select_by_value(value)


def change_elsewhere(server, title, new, old):
    """Do what another tab or another server would."""
    session = server.session
    other = VerdictStore(session.verdict_store.path.parent, session.collection)
    other.change(session.find(title), new, old)


def test_undo_after_a_conflict_stays_with_its_source_and_can_be_redone(cutouts):
    with reviewing_here(cutouts) as server:
        browser = visiting(server)
        first, second = browser.move_with("a"), browser.move_with("a")
        change_elsewhere(server, second, {"verdict": "reject"}, {"verdict": "accept"})
        browser.press("u")
        wait_for(browser, "Press again")
        assert (browser.text("title"), browser.value(PRESSED)) == (second, ["reject"])
        browser.press("u")
        wait_for(browser, f"Undid {second}")
        assert on_disk(cutouts) == {first: "accept"}
        browser.move_with("u")
        assert on_disk(cutouts) == {}
        browser.press("yy")
        wait_for(browser, f"Redid {second}")
        assert on_disk(cutouts) == {first: "accept", second: "reject"}


def test_back_shows_what_another_tab_said_and_forward_reverses_it(cutouts):
    with reviewing_here(cutouts) as server:
        browser = visiting(server)
        seen = [browser.move_with(key) for key in ("a", Keys.ARROW_RIGHT, "3")]
        seen.append(browser.text("title"))
        change_elsewhere(server, seen[0], {"verdict": "reject"}, {"verdict": "accept"})
        assert [browser.move_with(Keys.ARROW_LEFT) for _ in range(3)] == seen[:0:-1]
        assert browser.value(PRESSED) == ["reject"]
        assert [browser.move_with(Keys.ARROW_RIGHT) for _ in range(3)] == seen[:3]
        assert browser.text("title") == seen[3]


def test_a_stalled_server_is_not_shown_as_saved_and_takes_one_answer(cutouts, monkeypatch):
    with reviewing_here(cutouts) as server:
        browser = visiting(server)
        first, going, fsync = browser.move_with("a"), threading.Event(), os.fsync
        stalled = browser.text("title")
        monkeypatch.setattr(os, "fsync", lambda file: going.wait(60) and fsync(file))
        browser.press("ar5r")
        assert not browser.text("status").startswith("Saved")
        wait_for(browser, "Waiting")
        going.set()
        wait_for(browser, "Ignored 3 answers")
        assert on_disk(cutouts) == {first: "accept", stalled: "accept"}

        # The second click comes when the next source is there already.
        clicked, button = (
            browser.text("title"),
            browser.find_element("css selector", "#score button"),
        )
        ActionChains(browser, duration=0).click(button).perform()
        browser.until(lambda: browser.text("title") != clicked)
        browser.execute_script(
            "arguments[0].dispatchEvent(new MouseEvent('click', { detail: 2 }))", button
        )
        browser.move_with(Keys.ARROW_RIGHT)
        assert on_disk(cutouts) == {first: "accept", stalled: "accept", clicked: 1}


def test_a_server_that_dies_after_writing_is_not_said_to_have_failed(
    cutouts, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\n"
        "replace = os.replace\n"
        "def dying(old, new):\n"
        "    replace(old, new)\n"
        "    if str(new).endswith('verdicts.ecsv'):\n"
        "        os._exit(1)\n"
        "os.replace = dying\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with reviewing(cutouts) as (_, url):
        browser = shared_browser()
        browser.visit(url)
        browser.press("a")
        wait_for(browser, "not running")
        assert "may or may not be saved" in browser.text("status")
        browser.value("byId('status').replaceChildren()")
        browser.press("a")
        wait_for(browser, "may or may not be saved")
        assert on_disk(cutouts) == {browser.text("title"): "accept"}


def test_menus_jumps_and_the_ending(cutouts):
    long = "a_very_long_name_" * 12 + ".fits"
    (cutouts / "point000.fits").rename(cutouts / long)
    with reviewing_here(cutouts) as server:
        browser = visiting(server)
        browser.resize(1366, 650)
        browser.press("/")
        browser.move_with("A_VERY" + Keys.ENTER)
        assert browser.text("title") == long
        browser.move_with("s")
        assert browser.text("like-title") == f"Like {long}"
        browser.move_with(Keys.ARROW_LEFT)
        browser.move_with("4")
        fitting = """[document.documentElement, byId("controls").parentElement].map((part) =>
            [part.scrollWidth - part.clientWidth, part.scrollHeight - part.clientHeight])"""
        assert browser.value(fitting) == [[0, 0], [0, 0]]

        browser.execute_script("byId('advance').focus()")
        browser.press("aar1" + Keys.ESCAPE)
        choose(browser, "advance", "any")
        for key in "aar2":
            browser.move_with(key)
        assert sorted(map(str, on_disk(cutouts).values())) == [
            "2",
            "4",
            "accept",
            "accept",
            "reject",
        ]
        assert browser.text("title") == "2 sources have no verdict yet"
        choose(browser, "among", "undecided")
        wait_for(browser, ".fits", "title")
        browser.move_with("r")
        browser.move_with("r")
        assert browser.text("title") == "Every source is judged"
        choose(browser, "advance", "score")
        choose(browser, "among", "accept")
        wait_for(browser, ".fits", "title")
        assert (browser.value(PRESSED), len(browser.texts("#upcoming button"))) == (["accept"], 1)
    with reviewing_here(cutouts) as server:
        browser = visiting(server)
        assert browser.value("['among', 'advance'].map((id) => byId(id).value)") == [
            "accept",
            "score",
        ]


def test_a_review_follows_a_new_search_and_ends_in_a_catalogue(tmp_path):
    hdu, folder = mock_hdu("line").copy(), tmp_path / "field"
    del hdu.header["BMAJ"], hdu.header["BMIN"]
    hdu.header["BUNIT"] = "Jy/beam"
    fits.writeto(path := tmp_path / "field.fits", hdu.data, hdu.header)
    found = radiosift.find(path)
    radiosift.find(path, region="x=44:").write(folder)
    with reviewing_here(folder) as server:
        browser = visiting(server)
        assert browser.text("axes").startswith("Sum of pixels")
        name, search = browser.text("name"), browser.value("sessionStorage[location.pathname]")
        browser.move_with("a")
        found.write(folder, overwrite=True)
        # A key that comes before the page has noticed is about a row of the earlier search.
        with pytest.raises(HTTPError, match="410") as refusal:
            build_opener(ProxyHandler({})).open(f"{server.url}verdict?search={search}", REJECTION)
        refusal.value.close()
        browser.until(lambda: "searched again" in browser.text("notes") and browser.text("title"))
        assert [browser.text(count) for count in ("sources", "accepted", "rejected")] == [
            str(len(found.ids)),
            "1",
            "0",
        ]

        choose(browser, "among", "candidates")
        wait_for(browser, "Candidate 1", "title")
        assert browser.text("name") == f"not listed: {found.candidates['reason'][0]}"
        browser.move_with("a")
        browser.find_element("id", "export").click()
        wait_for(browser, "Exported 2 sources")
    kept = radiosift.load(tmp_path / "field_accepted").catalogue
    assert kept["name"][0][:9] == name[:9]
    assert (kept["flags"] & Quality.RESCUED > 0).tolist() == [False, True]
    assert np.hypot(*(kept[axis][1] - found.candidates[axis][0] for axis in "xy")) < 4
    browser.get((folder / "report.html").as_uri() + "#filter=accept")
    assert browser.texts("tbody td:first-child") == [str(kept["id"][0])]
