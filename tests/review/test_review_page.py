"""The review page, in Chromium, with the real command behind it."""

from pathlib import Path

import pytest
from catalogues import read_verdicts
from oddities import write_cutouts

pytest.importorskip("selenium")

from browsing import needs_chromium, reviewing, shared_browser
from selenium.webdriver import Keys

pytestmark = needs_chromium

PRESSED = "return [...document.querySelectorAll('[aria-pressed=true]')].map((each) => each.answer)"


@pytest.fixture
def browser():
    return shared_browser()


def on_disk(folder):
    return {Path(v.file).name: (v.verdict, v.kind, v.score) for v in read_verdicts(folder)}


def test_confirmed_verdicts_outlive_a_killed_server_and_two_tabs(browser, tmp_path):
    folder, confirmed = write_cutouts(tmp_path, point=8, double=6, ring=1), {}
    (folder / "ring000.fits").rename(folder / "<img src=x onerror=alert(1)>.fits")
    with reviewing(folder) as (server, url):
        browser.visit(url)
        assert browser.text("title") == "<img src=x onerror=alert(1)>.fits"
        for key, said in (("5", ("", "", 5)), ("r", ("reject", "", 0)), ("g", ("", "FRII", 0))):
            confirmed[title := browser.move_with(key)] = said
            assert browser.text("status").startswith(f"Saved {title}")
        mistake = browser.move_with("1")
        browser.move_with("u")
        assert browser.text("title") == mistake
        assert browser.get_log("browser") == []
        server.kill()
        server.wait()
        browser.press("4")
        browser.until(lambda: browser.text("status").startswith("Not saved"))
        assert (browser.text("title"), browser.execute_script(PRESSED)) == (mistake, [])
    assert on_disk(folder) == confirmed

    with reviewing(folder) as (_, url):
        browser.visit(url)
        assert browser.text("judged") == "3"
        first, shared = browser.current_window_handle, browser.text("title")
        browser.switch_to.new_window("tab")
        browser.visit(url)
        second = browser.current_window_handle
        assert browser.text("title") != shared
        for tab, score in ((second, 2), (first, 3), (second, 4)):
            browser.switch_to.window(tab)
            confirmed[browser.move_with(str(score))] = ("", "", score)
        assert on_disk(folder) == confirmed
        assert len(confirmed) == 6

        # Now both tabs turn to one source, and the first is behind the times.
        browser.switch_to.window(first)
        shared = browser.text("title")
        browser.switch_to.window(second)
        browser.execute_script(f"document.querySelector('#upcoming [title=\"{shared}\"]').click()")
        browser.until(lambda: browser.text("title") == shared)
        browser.move_with("5")
        browser.close()
        browser.switch_to.window(first)
        browser.press("1")
        browser.until(lambda: "another tab" in browser.text("status"))
        assert browser.execute_script(PRESSED) == [5]
        browser.move_with("a")
    assert on_disk(folder) == confirmed | {shared: ("accept", "", 5)}


def test_a_cube_has_a_moment_map_a_spectrum_and_a_channel_slider(browser, small_result, tmp_path):
    small_result.write(tmp_path, products="catalogue")
    drawing = "return document.getElementById(arguments[0]).toDataURL()"
    browser.get_log("browser")
    with reviewing(tmp_path) as (_, url):
        browser.visit(url)
        row = small_result.catalogue[int(browser.text("title")[1:]) - 1]
        assert browser.text("name") == row["name"]
        place = browser.text("place")
        assert row["z_min"] <= float(place.split()[1].rstrip(",")) <= row["z_max"]
        before = [
            browser.execute_script(drawing, name) for name in ("channel", "spectrum", "moment")
        ]
        browser.press(Keys.ARROW_UP)
        browser.until(lambda: browser.text("place") != place)
        after = [
            browser.execute_script(drawing, name) for name in ("channel", "spectrum", "moment")
        ]
        assert [a == b for a, b in zip(before, after, strict=True)] == [False, False, True]
        skipped = browser.move_with(Keys.ARROW_RIGHT)
        browser.move_with(Keys.ARROW_LEFT)
        assert browser.text("title") == skipped
        browser.move_with("a")
        assert browser.get_log("browser") == []
    (verdict,) = read_verdicts(tmp_path)
    assert (verdict.verdict, verdict.x) == ("accept", row["x"])
