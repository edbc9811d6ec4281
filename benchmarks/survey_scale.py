"""The time and memory of `merge` on a million rows, and of `match` against ten million.

The rows are those of a real search of a mock, copied to random places in overlapping fields.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable

import radiosift
from radiosift.io.tables.writing import write_ecsv

SOURCES_PER_DEG2, OVERLAP = 1000, 0.03


def write_fields(home, kind, count, across, rng):
    """Give the sources' places. Those in an overlap are in each field that has them."""
    mock = radiosift.mock(kind, size=512 if kind == "continuum" else 160)
    result = radiosift.find(mock.cube())
    result.write(home / "model", products="catalogue")
    record = json.loads((home / "model" / "run.json").read_text())
    side = np.sqrt(count / SOURCES_PER_DEG2)
    places = rng.uniform(-side / 2, side / 2, (count, 2))
    models = rng.integers(len(result.catalogue), size=count)
    cells = (places / side + 0.5) * across
    for number, corner in enumerate(np.ndindex(across, across)):
        own = np.all(np.abs(cells - corner - 0.5) < 0.5 + OVERLAP, axis=1)
        rows = result.catalogue[models[own]]
        shift = places[own] * u.deg - np.column_stack([rows["ra"], rows["dec"]])
        shift += rng.normal(size=shift.shape) * np.column_stack([rows["ra_err"], rows["dec_err"]])
        rows["id"] = np.arange(1, len(rows) + 1)
        rows["name"] = [f"RS J{each:015d}" for each in np.flatnonzero(own)]
        tables = {"catalogue": (rows, shift)}
        if kind == "continuum":
            sources = result.components["source"] - 1
            row, part = np.nonzero(models[own][:, None] == sources)
            tables["components"] = (result.components[part], shift[row])
            tables["components"][0]["source"] = row + 1
        (folder := home / f"field-{number}").mkdir()
        (folder / "run.json").write_text(json.dumps(record))
        for name, (table, steps) in tables.items():
            table["ra"][:] = (table["ra"] + steps[:, 0]) % (360 * u.deg)
            table["dec"][:] = table["dec"] + steps[:, 1]
            write_ecsv(table, folder / f"{name}.ecsv")
    return places, side


def write_tables(home, places, side, count, rng):
    """Four fifths of the sources have a host."""
    hosts = places[rng.random(len(places)) < 0.8]
    others = rng.uniform(-side / 2, side / 2, (count - len(hosts), 2))
    ra, dec = rng.permutation(np.vstack([hosts, others])).T.round(8)
    table = QTable({"name": np.char.add("G", np.arange(count).astype("U8"))})
    table["ra"], table["dec"] = ra % 360 * u.deg, dec * u.deg
    table["ra_err"] = table["dec_err"] = np.full(count, 0.1) * u.arcsec
    table["mag"] = (24 + np.log10(rng.random(count)) / 0.35).round(3)
    table["host"] = np.arange(count)
    table.write(home / "table.fits")
    write_ecsv(table, home / "table.ecsv")
    with (home / "table.ecsv").open("rb") as ecsv, (home / "table.csv").open("wb") as csv:
        csv.writelines(line.replace(b" ", b",") for line in ecsv if not line.startswith(b"#"))


def prepare(home, options):
    rng = np.random.default_rng(0)
    places, side = write_fields(home, options.kind, options.sources, options.across, rng)
    write_tables(home, places, side, options.rows, rng)


def timed(title, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "radiosift", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    print(
        f"{title}: {time.perf_counter() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s "
        f"of processor, {usage.ru_maxrss / 2**20:.2f} GiB, status {process.returncode}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="continuum", help="of mock")
    parser.add_argument("--sources", type=int, default=1_000_000)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in the table")
    parser.add_argument("--across", type=int, default=10, help="fields along each side")
    parser.add_argument("--formats", nargs="*", default=["fits", "ecsv", "csv"])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        if not (home / "table.csv").exists():
            # In a process of its own, since a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(prepare, home, options).result()
        timed("merge", "merge", *home.glob("field-*"), "-o", home / "merged", "--overwrite")
        for suffix in options.formats:
            inputs = home / "merged", home / f"table.{suffix}"
            timed(f"match, {suffix}", "match", *inputs, "-o", home / "matches.ecsv", "--overwrite")


if __name__ == "__main__":
    main()
