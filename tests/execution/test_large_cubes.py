"""Limits on memory and threads, reads that follow the file, and the steps that must scale."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from arrays import ArrayStore
from astropy.io import fits
from astropy.wcs.utils import pixel_to_pixel
from catalogues import assert_same
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from skies import galaxy, sky

import radiosift
from radiosift import InputError
from radiosift.core.neighbours import linked_groups, neighbours
from radiosift.core.windows import whole
from radiosift.execution.memory import MIB, MemoryBudget, parse_memory
from radiosift.execution.workers import start_workers
from radiosift.io.overlay import Overlay
from radiosift.line.detect.scan import standard_grid
from radiosift.line.detect.tiles import Tile, split_sky
from radiosift.line.evidence.windows import IslandWindows
from radiosift.simulate import preset


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's peak memory")
def test_memory_limit_holds_for_a_cube_that_is_larger(tmp_path):
    hdu = preset("ska", (256, 128, 128), galaxies=0, seed=3).hdu()
    fits.writeto(tmp_path / "wide.fits", np.tile(hdu.data, (1, 5, 6)), hdu.header)
    script = """
import re, sys
from radiosift.cli import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    line = [sys.executable, "-c", script, "find", "wide.fits", "--threads", "8", "--memory", "400M"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert int(done.stdout.split()[-1]) * 1024 < 400 * MIB < (tmp_path / "wide.fits").stat().st_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("4G", 2**32), ("800mb", 8e8), (2**30, 2**30)],
)
def test_memory_is_read_as_people_write_it(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize("text", ["4", "lots", "-1GB", "1MB", "", "nanGB", 0])
def test_unusable_memory_gets_a_cure(text):
    with pytest.raises(InputError, match="Give"):
        parse_memory(text)


@given(st.integers(1, 256), st.integers(380 * MIB, 2**40))
def test_tasks_never_have_more_than_there_is(threads, total):
    budget = MemoryBudget.share(threads, total)
    assert 1 <= budget.count <= threads
    assert budget.count * budget.task_bytes < total


def test_large_cube_is_tiled_alike_for_any_workers_so_that_it_resumes(small_result):
    band, grid = small_result.noise.maps[0].chunk, small_result.noise.grid
    wide = ArrayStore(np.broadcast_to(np.float32(0), (160, 12_000, 12_000)))
    grid = replace(grid, cube=replace(grid.cube, store=wide))
    tilings = [
        [(tile.y, tile.x) for tile in split_sky(Tile(grid, band, *whole(grid.shape)[1:]), workers)]
        for workers in (1, 2, 3, 8)
    ]
    assert len(tilings[0]) > 8
    assert all(tiling == tilings[0] for tiling in tilings)


def test_terabyte_that_would_outgrow_the_limit_is_refused_at_once(small_file):
    terabyte = ArrayStore(np.broadcast_to(np.float32(0), (160, 40_000, 40_000)))
    with pytest.raises(InputError, match=r"candidates of small.fits. Raise --memory by \d+MiB"):
        radiosift.find(replace(radiosift.open_cube(small_file), store=terabyte), memory="400MiB")


def test_threads_make_way_for_what_is_set_aside():
    with start_workers(64, memory="2GiB") as workers:
        workers.set_aside(1200 * MIB, "the candidates")
        assert workers.count * workers.task_bytes < (2048 - 1200) * MIB
        threads = workers.run("a", lambda _: time.sleep(0.01) or threading.get_ident(), range(40))
        assert 1 < len(set(threads)) <= workers.count


class Watched:
    def __init__(self, store):
        self.store, self.shape, self.windows, self.threads = store, store.shape, [], set()

    def read(self, window):
        self.windows.append(window)
        self.threads.add(threading.current_thread())
        return self.store.read(window)


def test_no_more_threads_work_than_were_asked_for(long_file):
    cube = radiosift.open_cube(long_file)
    for threads in (1, 2):
        store = Watched(cube.store)
        radiosift.find(replace(cube, store=store), threads=threads)
        assert len(store.threads - {threading.current_thread()}) == threads


def test_file_that_stores_spectra_together_is_read_by_whole_spectra(small_file, tmp_path):
    plain = radiosift.open_cube(small_file)
    data, header = fits.getdata(small_file, header=True)
    turned = fits.Header()
    for key, value in header.items():
        if key[:-1] in ("CTYPE", "CRVAL", "CRPIX", "CDELT", "CUNIT"):
            key = key[:-1] + str(int(key[-1]) % 3 + 1)
        turned[key] = value
    fits.writeto(tmp_path / "spectra.fits", data.transpose(1, 2, 0), turned)
    cube = radiosift.open_cube(tmp_path / "spectra.fits")
    store, weights = Watched(cube.store), np.ones(len(data), np.float32)
    found, expected = (
        grid.read(whole(grid.shape), weights)
        for grid in map(standard_grid, (replace(cube, store=store), plain))
    )
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())
    assert len(store.windows) > 1
    assert all(window[0] == slice(0, len(data)) for window in store.windows)


@given(st.integers(0, 2**30), st.integers(0, 150))
def test_neighbours_are_those_of_a_full_comparison(seed, count):
    rng = np.random.default_rng(seed)
    xyz, reach = rng.integers(-30, 30, (count, 3)) / 2, rng.lognormal(0.5, 1.2, count).round()
    apart = np.abs(xyz[:, None] - xyz)
    near = (apart[..., :2].max(axis=2) <= reach[:, None]) & (apart[..., 2] <= 2)
    np.fill_diagonal(near, False)
    assert sorted(zip(*neighbours(xyz, reach, 2), strict=True)) == list(
        map(tuple, np.argwhere(near))
    )
    if count:
        expected = connected_components(near, directed=False)[1]
        np.testing.assert_array_equal(linked_groups(xyz, reach, 2), expected)


def test_helper_processes_give_the_same_catalogue(long_file, long_catalogue, monkeypatch):
    monkeypatch.setattr("radiosift.line.search._LONG_JOB_VOXELS", 0)
    result = radiosift.find(long_file, threads=2, device="cpu")
    assert_same(result.catalogue, long_catalogue)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_helpers_share_the_work_may_die_and_do_not_stay(small_file):
    def slow_pid(_):
        time.sleep(0.05)
        return os.getpid()

    with start_workers(3) as workers:
        workers.use_processes(radiosift.open_cube(small_file), None)
        victim, other = set(workers.run("a", slow_pid, range(6))) - {os.getpid()}
        os.kill(victim, signal.SIGKILL)
        assert set(workers.run("b", slow_pid, range(6))) == {os.getpid(), other}
        with pytest.raises(ZeroDivisionError):
            workers.run("c", lambda task: 1 / task, [0] * 6)
    with pytest.raises(ProcessLookupError):
        os.kill(other, 0)


def test_windows_around_seeds_find_what_the_whole_cube_shows(monkeypatch):
    giant, pair = galaxy(60, 60, 64, 900, 16, 180), (galaxy(x, 120, 40, 60) for x in (120, 130))
    cube = sky(giant, *pair, shape=(128, 160, 160)).cube()
    monkeypatch.setattr(IslandWindows, "is_sharp", lambda *_: True)
    at_once = radiosift.find(cube).catalogue
    monkeypatch.setattr(IslandWindows, "is_sharp", lambda *_: False)
    in_parts = radiosift.find(cube).catalogue
    assert len(at_once) == len(in_parts) == 3
    for table in (at_once, in_parts):
        table.sort("x")
    for name in ("x", "z", "flux"):
        assert np.all(abs(in_parts[name] - at_once[name]) < at_once[f"{name}_err"])


@pytest.mark.parametrize("pixel_deg", [0.002, 0.5])
def test_overlay_on_another_grid_is_placed_as_its_wcs_says(pixel_deg, small_file, tmp_path):
    data, header = fits.getdata(small_file, header=True)
    header.update(CDELT1=-pixel_deg, CDELT2=pixel_deg)
    cube = radiosift.open_cube((data, header))
    header.update(CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=header["CRVAL1"] + 9 * pixel_deg)
    ramp = np.broadcast_to(np.arange(1, data.shape[2] + 1, dtype=np.float32), data[:1].shape)
    fits.writeto(tmp_path / "ramp.fits", ramp, header)
    window = slice(0, 1), slice(45, 110), slice(57, 130)
    y, x = np.mgrid[window[1:]]
    expected = pixel_to_pixel(cube.sky, radiosift.open_cube(tmp_path / "ramp.fits").sky, x, y)[0]
    found = Overlay(tmp_path / "ramp.fits", cube).read(window)[0]
    np.testing.assert_allclose(found, expected + 1, atol=0.01)
