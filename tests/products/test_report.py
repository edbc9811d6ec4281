"""report.html, as Chromium shows it."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from fitted import RMS, Field, gaussians

import radiosift
from radiosift.products.report import image, page, picture
from radiosift.simulate import preset

pytest.importorskip("selenium")

from browsing import needs_chromium, shared_browser

WATCHER = """<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
</script>"""
PROBE = """<script>
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const pixelAt = (canvas, x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
const seen = {};
onload = () => {
  try { %s } catch (error) { problems.push(error.stack); }
  document.body.append(element("output", {}, JSON.stringify({ problems, seen })));
};
</script>"""


def browse(result, folder, script):
    """Open the report, run `script` in it, and return what it put in `seen`."""
    result.write(folder, products="report")
    text = (folder / "report.html").read_text(encoding="utf-8")
    text = text.replace("<head>", f"<head>{WATCHER}").replace("</body>", PROBE % script)
    (folder / "probed.html").write_text(text, encoding="utf-8")
    browser = shared_browser()
    browser.get((folder / "probed.html").as_uri())
    answer = json.loads(browser.texts("output")[0])
    assert answer["problems"] == []
    return answer["seen"]


@needs_chromium
def test_report_shows_the_galaxies(small_mock, small_result, tmp_path):
    true = small_mock.truth[np.argmax(small_mock.truth["snr"])]
    script = f"""
    seen.summary = texts("#summary dd");
    const [sky, view] = [byId("sky"), skyView(byId("sky"))];
    const [x, y] = [view.x({true["x"]}), view.y({true["y"]})];
    seen.sky = pixelAt(sky, x, y);
    seen.heat = pixelAt(byId("heat"), x, y);
    const frame = sky.getBoundingClientRect();
    sky.dispatchEvent(new MouseEvent("click", {{ clientX: frame.x + x, clientY: frame.y + y }}));
    seen.title = one("dialog[open] h3").textContent;
    const light = one("dialog .intensity");
    seen.light = [pixelAt(light, light.width / 2, light.height / 2), pixelAt(light, 20, 20)];
    seen.range = one("dialog .velocity + figcaption").textContent;
    seen.spectrum = [...unpack(data.cards[one("dialog .card").dataset.row].spectrum)];
    one("dialog button").click();
    for (const _ of "ab") one("th button[name=velocity]").click();
    seen.sorted = texts("tbody td:first-child");
    seen.cards = texts("#cards h3");
    byId("filter").value = "2";
    byId("filter").oninput();
    seen.filtered = texts("tbody td:first-child");
    byId("all-columns").click();
    seen.columns = texts("th span");
    byId("zoom-in").click();
    byId("projection").value = "0,2";
    byId("projection").onchange();
    """
    seen, catalogue = browse(small_result, tmp_path, script), small_result.catalogue
    count, false, rms = map(float, seen["summary"])
    assert count == len(catalogue)
    assert false == pytest.approx(np.sum(1 - catalogue["probability"]), abs=0.06)
    assert rms == pytest.approx(1.6, rel=0.05)
    assert min(seen["sky"][0], seen["heat"][0], seen["light"][0][0]) > 200 > seen["light"][1][0]
    row = catalogue[np.argmin(np.hypot(catalogue["x"] - true["x"], catalogue["y"] - true["y"]))]
    assert seen["title"] == f"{row['id']} · {row['name']}"
    low, high = map(float, re.findall(r"\d+", seen["range"]))
    assert abs((low + high) / 2 - true["velocity"].value) < true["w20"].value / 4
    spectrum = small_result.spectrum(source=row["id"])["flux_density"].value
    np.testing.assert_allclose(seen["spectrum"], spectrum, atol=np.ptp(spectrum) / 500)
    order = [str(each) for each in catalogue["id"][np.argsort(-catalogue["velocity"])]]
    assert seen["sorted"] == order
    assert [title.split()[0] for title in seen["cards"]] == order[: len(seen["cards"])]
    assert seen["filtered"] == ["2"]
    assert seen["columns"] == catalogue.colnames


@needs_chromium
def test_only_the_rows_and_cards_in_view_are_made(small_result, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_CARDS", 150)
    rows = np.arange(200) % len(small_result.sources)
    catalogue = small_result.catalogue[rows]
    catalogue["id"] = np.arange(1, 201)
    many = replace(
        small_result, catalogue=catalogue, sources=[small_result.sources[n] for n in rows]
    )
    script = """
    seen.made = [all("tbody tr").length, all("#cards .card").length];
    seen.note = one(".note").textContent;
    seen.boxes = sourceRows.map((row) => data.cards[row].box[0] - valueAt("x_min", row));
    byId("scroller").scrollTop = 1e6;
    byId("scroller").onscroll();
    seen.last = texts("tbody td:first-child").at(-1);
    all("tbody td").at(-1).click();
    seen.title = one("dialog[open] h3").textContent;
    """
    seen = browse(many, tmp_path, script)
    assert max(seen["made"]) < 50
    assert "150 of the 200" in seen["note"]
    assert seen["boxes"] == [0] * 150
    assert seen["last"] == seen["title"].split()[0] == "200"


@needs_chromium
def test_text_stays_text_and_gaps_are_explained(small_file, tmp_path):
    text = "</script><img src=x onerror=problems.push(1)>{{ 7 * 7 }}"
    values, header = fits.getdata(small_file, header=True)
    del header["BMAJ"], header["RESTFRQ"]
    header["BUNIT"] = text
    found = radiosift.find(replace(radiosift.open_cube(fits.PrimaryHDU(values, header)), name=text))
    script = """
    seen.text = texts("h1, #repairs li");
    seen.notes = texts("body > .note");
    seen.images = all("img").length;
    showDetail(0);
    seen.captions = texts("dialog figcaption");
    seen.card = one("dialog").textContent;
    """
    seen = browse(found, tmp_path, script)
    assert seen["text"][0] == text
    assert any(text in repair for repair in seen["text"][1:])
    assert seen["images"] == 0
    assert seen["notes"] == found.run["notes"]
    assert "--beam" in "".join(seen["notes"])
    assert seen["captions"][2] == "Sum of pixels against MHz"
    assert not re.search("NaN|null|undefined", seen["card"])


@needs_chromium
def test_report_of_a_cube_with_no_data(tmp_path):
    hdu = preset("askap", (32, 32, 32), galaxies=0).hdu()
    hdu.data[:] = np.nan
    seen = browse(radiosift.find(hdu), tmp_path, 'seen.text = texts("#count, #empty");')
    assert seen["text"][0] == "0"
    assert seen["text"][1].startswith("No source")


def test_report_is_small_and_needs_no_other_file(small_result, tmp_path):
    small_result.write(tmp_path, products="report")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"https?://|\bsrc=|@import|url\(", text)
    assert len(text) < 120_000 + 6000 * len(small_result.sources)


@needs_chromium
def test_report_of_an_image(tmp_path):
    parts = gaussians(
        [40, 150, 200, 60],
        [50, 150, 150, 160],
        [5000, 30, 20, -25],
        [0, 6, 6, 0],
        source=[0, 1, 1, 2],
    )
    field = Field(parts, background=5 * RMS)
    pixels = field.pixels()
    pixels[:40, 200:] = 0
    script = """
    seen.summary = texts("#summary dd");
    const [sky, view] = [byId("sky"), skyView(byId("sky"))];
    const at = (x, y) => pixelAt(sky, view.x(x), view.y(y));
    seen.joint = [-1, 0, 1].map((step) => pixelAt(sky, view.x(185), view.y(150) + step));
    byId("outlines").click();
    seen.greys = [at(40, 50), at(100, 100), at(230, 20), at(185, 150)];
    const frame = sky.getBoundingClientRect();
    const place = { clientX: frame.x + view.x(200), clientY: frame.y + view.y(150) };
    sky.dispatchEvent(new MouseEvent("click", place));
    seen.title = one("dialog[open] h3").textContent;
    seen.facts = one("dialog .facts").textContent;
    seen.stamps = sourceRows.map(stampOf).map(({ pixels, model, masked }) => [
      extent(pixels),
      extent(pixels.map((value, i) => value - model[i])),
      pixels.filter((_, i) => masked(i)).length,
    ]);
    byId("filter").value = "extended";
    byId("filter").oninput();
    seen.filtered = texts("tbody td:first-child");
    const before = view.x(200);
    sky.dispatchEvent(new MouseEvent("dblclick", place));
    seen.zoomed = [camera.zoom, skyView(sky).x(200) - before];
    """
    found = field.result(field.cube(pixels))
    seen = browse(found, tmp_path, script)
    assert seen["summary"] == ["3", "0.0", "100"]
    assert max(red - blue for red, _, blue, _ in seen["joint"]) > 80
    source, sky, blank, between = seen["greys"]
    assert source[0] > 240 > 150 > sky[0] > blank[0] == 0
    assert between[0] == between[2]
    assert seen["title"] == f"2 · {found.catalogue['name'][1]}"
    assert re.search(r"flux\s16\.\d+\s±\s0\.10\smJy", seen["facts"])
    assert seen["stamps"][0][0][1] == pytest.approx(5000, rel=2e-3)
    assert seen["stamps"][2][0][0] == pytest.approx(-25, abs=3)
    assert all(np.abs(residual).max() < 5 and masked > 40 for _, residual, masked in seen["stamps"])
    assert seen["filtered"] == ["2"]
    assert seen["zoomed"] == [2, pytest.approx(0, abs=2)]


@needs_chromium
def test_report_of_a_crowded_image_is_bounded(monkeypatch, tmp_path):
    for module, name, most in (
        (page, "MOST_CARDS", 30),
        (image, "MOST_GAUSSIANS", 100),
        (page, "MOST_CANDIDATES", 100),
        (picture, "_LONGEST_SIDE", 100),
        (picture, "_MOST_LOSSLESS_PIXELS", 100),
    ):
        monkeypatch.setattr(module, name, most)
    y, x = np.indices((20, 25)).reshape(2, -1) * 30 + 15
    major = 10 * (np.arange(500) == 250)
    found = Field(gaussians(x, y, np.full(500, 50), major), (600, 750)).result()
    script = """
    seen.ids = columns.get("id").values;
    seen.sizes = [gaussians.length, data.chances[0].length, picture.width];
    seen.note = one(".note").textContent;
    const { pixels, model } = stampOf(29);
    seen.residual = extent(pixels.map((value, i) => value - model[i]));
    """
    seen = browse(found, tmp_path, script)
    assert seen["ids"] == [*range(1, 27), 251, 498, 499, 500]
    assert seen["sizes"] == [100, 100, 93]
    assert "30 of the 500" in seen["note"]
    assert np.abs(seen["residual"]).max() < 5


@needs_chromium
def test_report_of_a_blank_image(tmp_path):
    field = Field(gaussians([], [], []))
    found = field.result(field.cube(np.nan * field.pixels(), without=["BMAJ", "BUNIT"]))
    seen = browse(found, tmp_path, 'seen.text = texts("#summary dd, #empty");')
    assert seen["text"][0] == "0"
    assert seen["text"][2].startswith("No source")
