"""What the report says of a run, and how it answers the mouse, the keys and the address."""

import re
from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from fitted import Field, gaussians
from folders import mock_hdu, write_verdicts

import radiosift
from radiosift.products.report import leftovers, page
from radiosift.products.report.additions import with_columns
from radiosift.simulate import preset

pytest.importorskip("selenium")

from browsing import needs_chromium, shared_browser
from selenium.webdriver import ActionChains, Keys

pytestmark = needs_chromium

IDS = "tbody td:first-child"


def opened(result, folder, view=""):
    result.write(folder, products="catalogue,report", overwrite=True)
    browser = shared_browser()
    browser.get(f"{(folder / 'report.html').as_uri()}#{view}")
    assert browser.get_log("browser") == []
    return browser


def on_screen(browser, x, y):
    return browser.execute_script(
        """const [view, frame] = [skyView(byId("sky")), byId("sky").getBoundingClientRect()];
        return [frame.x + view.x(arguments[0]), frame.y + view.y(arguments[1])].map(Math.round)""",
        float(x),
        float(y),
    )


def pointing_at(browser, x, y):
    actions = ActionChains(browser, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(*on_screen(browser, x, y))
    return actions


def filtered(browser, text):
    browser.execute_script("byId('filter').value = arguments[0]; byId('filter').oninput()", text)
    return browser.value("listing.rows.map((row) => valueAt('id', row))")


@pytest.fixture(scope="module")
def crowd():
    """Sixty points, which fade along the rows."""
    y, x = np.indices((6, 10)).reshape(2, -1) * 24 + 15
    return Field(gaussians(x, y, np.linspace(70, 11, 60)), (150, 250)).result()


@pytest.fixture(scope="module")
def troubled():
    """A cube with stripes in channels 20 to 32, noisy channels 50 to 52, and a negative line."""
    hdu = preset("askap", (96, 88, 88), galaxies=0, seed=2).hdu()
    (z, y, x), rms = np.indices(hdu.data.shape), hdu.data.std()
    hdu.data[20:33] += 1.485 * rms * np.sin(0.5 * x + 0.3 * y + 2.1 * z)[20:33]
    hdu.data[50:53] *= 2
    for peak, at in ((-7, (70, 20, 44)), (7, (60, 45, 15))):
        hdu.data += (
            peak * rms * np.exp(-((z - at[0]) ** 2 + (y - at[1]) ** 2 + (x - at[2]) ** 2) / 26)
        )
    hdu.data += 2 * rms * np.exp(-((y - 12) ** 2 + (x - 12) ** 2) / 14)
    return hdu


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_cleaning_and_the_rejections_are_shown(troubled, tmp_path, mirrored):
    def place(at, size):
        return size - 1 - np.array(at) if mirrored else np.array(at)

    data = troubled.data[::-1, ::-1, ::-1] if mirrored else troubled.data
    browser = opened(radiosift.find(fits.PrimaryHDU(data, troubled.header)), tmp_path)
    kinds = browser.value("CHANNEL_KINDS")
    assert kinds["striped"] == sorted(place(range(20, 33), 96))
    assert {*place([50, 51, 52], 96)} <= {*kinds["light"]}
    assert browser.value(f"data.weights[{place(51, 96)}]") == pytest.approx(0.25, abs=0.06)
    assert browser.value(f"data.stripes[{place(26, 96)}]") == pytest.approx(1.45, abs=0.07)
    assert "13 channels had stripes subtracted" in browser.text("channel-keys")
    baselines = np.reshape(
        browser.value("[...unpack(data.baselines)].map(Number.isFinite)"), (88, 88)
    )
    assert baselines[*place([12, 12], 88)]
    assert not baselines[*place([50, 50], 88)]

    titles = browser.texts("#rejected-cards h3")
    assert {"negative", "continuum"} <= {title.split(" · ")[1] for title in titles}
    pointing_at(browser, *place([44, 20], 88)).click().perform()
    browser.until(lambda: browser.texts("dialog[open] h3"))
    assert browser.texts("dialog[open] h3")[0].endswith("negative")
    first, last = map(int, re.findall(r"\d+", browser.texts("dialog figcaption")[0]))
    assert first < place(70, 96) < last < first + 12

    left, stride = browser.value("[data.leftovers.shape, data.leftovers.stride]")
    left = np.sinh(np.reshape(browser.value("[...unpack(data.leftovers)]"), left).astype(float))
    assert left[*place([20, 44], 88) // stride] < -10
    # The listed line is as bright, and its mask has taken it.
    assert np.nanmax(left) < 6
    assert browser.get_log("browser") == []


def test_a_region_is_not_taken_for_missing_data(troubled, tmp_path, monkeypatch):
    monkeypatch.setattr(leftovers, "MOST_VOXELS", 1000)
    (shapes := tmp_path / "shapes.reg").write_text("image\ncircle(16,46,9)\n")
    data = troubled.data.copy()
    data[50] = np.nan
    found = radiosift.find(fits.PrimaryHDU(data, troubled.header), region=f"{shapes},z=41:78")
    browser = opened(found, tmp_path / "out")
    kinds = browser.value("CHANNEL_KINDS")
    assert kinds["blank"] == [50]
    assert {*range(41), *range(79, 96)} <= {*kinds["unsearched"]} <= {*range(44), *range(76, 96)}
    assert re.search("shapes.*channels 41 to 78", browser.text("area"))
    inside = np.zeros((88, 88), bool)
    for left, right, bottom, top in browser.value("searchedStrips"):
        inside[bottom : top + 1, left : right + 1] = True
    np.testing.assert_array_equal(inside, np.hypot(*np.indices((88, 88)) - [[[45]], [[15]]]) < 9)
    assert "too large" in browser.text("leftover-about")


def test_narrow_lines_and_the_columns_of_targets(troubled, tmp_path):
    header = troubled.header.copy()
    header["CDELT3"] /= 100
    del header["BUNIT"]
    cube = radiosift.open_cube(fits.PrimaryHDU(troubled.data[40:], header))
    row = radiosift.find(cube).catalogue[0]
    found = radiosift.find(cube, at=SkyCoord([row["ra"]], [row["dec"]]))
    browser = opened(found, tmp_path)
    assert {"target", "sum"} <= {*browser.texts("th span")}
    browser = opened(radiosift.find(cube), tmp_path)
    cells = dict(zip(browser.texts("th span"), browser.texts("tbody td"), strict=False))
    assert row["w20"].value < 1
    for name in ("velocity", "w20"):
        assert float(cells[name]) == pytest.approx(row[name].value, abs=0.01)


def test_the_view_is_in_the_address(crowd, tmp_path):
    browser = opened(crowd, tmp_path)
    view = """[byId("filter").value, listing.rows, { ...camera }, byId("masked").checked,
        document.querySelector("dialog[open] h3")?.textContent]"""
    browser.find_element("id", "filter").send_keys("snr>40")
    for selector in ("th button[name=x], th button[name=ra]", "#zoom-in", "#masked", IDS):
        browser.find_element("css selector", selector).click()
    before = browser.value(view)
    assert 0 < len(before[1]) < 60
    assert before[1] != sorted(before[1])
    assert (before[2]["zoom"], before[3], before[4].split()[0]) == (2, True, str(before[1][0] + 1))
    browser.refresh()
    assert browser.value(view) == before
    browser.get("about:blank")
    browser.back()
    assert browser.value(view) == before
    browser.back()
    browser.until(lambda: browser.value(view) == [*before[:4], None])
    browser.get(browser.current_url.split("#")[0] + "#sort=nothing&zoom=NaN&card=r9&x=1e99")
    browser.until(lambda: browser.value(view)[:2] == ["", list(range(60))])
    assert browser.get_log("browser") == []


def test_filters_classes_and_verdicts(crowd, tmp_path):
    catalogue = crowd.catalogue.copy()
    catalogue["name"][4] = "NGC 3887"
    crowd = replace(crowd, catalogue=catalogue)
    write_verdicts(tmp_path, crowd, {0: "accept", 2: "reject", 9: "accept"})
    browser = opened(crowd, tmp_path)
    report, classes = tmp_path / "report.html", {1: ["FRI"], 2: ["FRII"], 3: ["</script>"]}
    for rows in ({7: ["bent"]}, classes):
        report.write_bytes(with_columns(report.read_bytes(), "classify", {"class": ""}, rows))
    browser.refresh()
    digits = re.search(r"\d{4}", catalogue["name"][0])[0]
    for text, ids in {
        "2": [2],
        digits: [],
        "3, 12": [3, 12],
        "ngc 3887": [5],
        "snr > 65 id!=2": catalogue["id"][
            (catalogue["snr"] > 65) & (catalogue["id"] != 2)
        ].tolist(),
        "accept": [1, 10],
        "verdict=accept FRI": [1],
        "fri": [1],
        "bent": [],
        "size>3": [],
    }.items():
        assert filtered(browser, text) == ids, text
    assert "no column" in browser.text("shown")
    filtered(browser, "3")
    assert browser.texts("#cards .said") == ["</script>", "reject"]
    assert {"</script>", "reject"} <= {*browser.texts("tbody td")}


def test_classify_gives_the_table_its_classes(tmp_path):
    mock_hdu("continuum").writeto(tmp_path / "image.fits")
    browser = opened(radiosift.find(tmp_path / "image.fits", reliability=0.999), tmp_path / "out")
    classes = radiosift.classify(tmp_path / "out")
    classes.add_to_report(tmp_path / "out" / "report.html")
    browser.refresh()
    table = classes.table
    for name in set(table["class"].tolist()) - {None}:
        assert filtered(browser, f"class={name}") == table["id"][table["class"] == name].tolist()


def test_a_source_without_a_card_is_not_taken_for_another(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_CARDS", 2)
    parts = gaussians(
        [40, 160, 100, 100, 70],
        [80, 80, 86, 30, 130],
        [90, 60, 20, 20, 20],
        [9, 9, 0, 0, 0],
        source=[0, 0, 1, 2, 3],
    )
    monkeypatch.setattr("radiosift.products.report.image._with_cards", lambda _: np.array([0, 3]))
    browser = opened(Field(parts).result(), tmp_path)
    pointing_at(browser, 100, 86).click().perform()
    browser.until(lambda: browser.texts("dialog[open] h3"))
    assert browser.texts("dialog[open] h3") == ["Source 2"]
    assert filtered(browser, "2") == []
    assert "does not list every source" in browser.text("shown")
    labels = browser.execute_script(
        """const view = skyView(byId("sky"));
        const labels = placeLabels(byId("sky").getContext("2d"), view, marks);
        return labels.map(({ x, y }) => view.pixel(x, y))"""
    )
    distances = np.linalg.norm(
        np.array(labels)[:, None] - np.array([parts["x"], parts["y"]]).T, axis=2
    )
    assert parts["source"][distances.argmin(axis=1)].tolist() == [0, 3, 1, 2]


def test_double_click_pinch_and_keys(crowd, tmp_path):
    browser = opened(crowd, tmp_path)
    before = on_screen(browser, 111, 63)
    pointing_at(browser, 111, 63).double_click().pause(0.5).perform()
    assert browser.value("[camera.zoom, state.card]") == [2, ""]
    x, y = on_screen(browser, 111, 63)
    assert x == pytest.approx(before[0], abs=2)
    for kind, reach in (("Start", 40), ("Move", 60), ("Move", 80), ("End", None)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        browser.execute_cdp_cmd(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
        )
    browser.until(lambda: "zoom=4" in browser.current_url)
    browser.execute_script("document.querySelector('tbody [tabindex]').focus()")
    browser.press(Keys.TAB * 44 + Keys.ARROW_DOWN * 5 + Keys.ENTER)
    assert browser.texts("dialog[open] h3")[0].startswith("50 ·")
    browser.press(Keys.ESCAPE)
    browser.until(lambda: not browser.value("state.card"))
    assert browser.value("document.activeElement.firstChild.textContent") == "50"


@pytest.mark.parametrize(
    ("ra", "dec", "angle", "zoom"),
    [(0, -30, 0, 1), (180, 89.99, 0, 1), (40, -60, 90, 1), (200, 20, 45, 40), (10, 0, 160, 8)],
)
def test_coordinates_at_any_angle_and_zoom(tmp_path, ra, dec, angle, zoom):
    field = Field(gaussians([], [], []))
    cube = field.cube(field.pixels())
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    cube.sky.wcs.crval, cube.sky.wcs.pc = [ra, dec], [[cos, -sin], [sin, cos]]
    cube.sky.wcs.lonpole = 180
    cube.sky.wcs.set()
    browser = opened(field.result(cube), tmp_path, f"zoom={zoom}&x=30&y=40")
    labels, (east, north), middle = browser.execute_script(
        """const view = skyView(byId("sky"));
        const labels = skyGrid(view).labels.map(({ text, point }) => [text, view.pixel(...point)]);
        return [labels, compassPoints(), [camera.x, camera.y]]"""
    )
    assert min(sum(mark in text for text, _ in labels) for mark in "h°") >= 1 + (dec < 89)
    for text, pixel in labels:
        place = cube.sky.pixel_to_world(*pixel)
        said = np.dot([*map(float, re.findall(r"[\d.]+", text)), 0][:3], [1, 1 / 60, 1 / 3600])
        lon, lat = place.ra, place.dec
        if "h" in text:
            lon = 15 * said * lon.unit
        else:
            lat = (-said if "\N{MINUS SIGN}" in text else said) * lat.unit
        assert place.separation(SkyCoord(lon, lat, frame=place.frame.name)).arcsec < 0.2, text
    here = cube.sky.pixel_to_world(*middle)
    for (dx, dy), bearing in ((north, 0), (east, 90)):
        there = cube.sky.pixel_to_world(middle[0] + dx / 10, middle[1] - dy / 10)
        assert (here.position_angle(there).deg - bearing + 180) % 360 == pytest.approx(180, abs=1)
