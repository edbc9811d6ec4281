"""No command harms what it did not write, or lets a changed input pass."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from skies import galaxy, sky

import radiosift
from radiosift import InputError, open_cube
from radiosift.cli import main
from radiosift.core import limits
from radiosift.core.threads import thread_count
from radiosift.execution.memory import default_memory
from radiosift.io.destination import staged
from radiosift.io.formats.mapped import MappedArray
from radiosift.io.results import SearchedInput
from radiosift.io.staging import claimed
from radiosift.io.tables.reading import read_table
from radiosift.products.choices import WRITERS, file_names

MOCK = sky(galaxy(20, 20, 20, 40), shape=(40, 40, 40)).hdu()
ALWAYS = ("measurements.npz", "run.json")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside cube.fits, and give its one line of error, or None if it worked."""
    MOCK.writeto(tmp_path / "cube.fits")
    monkeypatch.chdir(tmp_path)

    def run(line):
        code, text = main(line.split()), capsys.readouterr().err
        assert text.count("\n") == code
        return text if code else None

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_overwrite_keeps_inputs_and_the_users_files(run, tmp_path):
    out = tmp_path / "out"
    assert not run("find cube.fits -o out --products catalogue,noise,cubelets,sofia")
    names = ["sources/notes.txt", "sources/1_pv.fits", "sofia_cubelets/a.txt", "classes.ecsv"]
    for name in (*names, "ranking.top.png", "mask.fits"):
        (out / name).write_text("mine")
    shutil.copy(out / "sources/1_cube.fits", out / "sources/1_cube_copy.fits")
    (tmp_path / "link.fits").symlink_to(out / "noise-map.fits")
    before = contents(out)
    for options, cause in (
        ("--products mask", "mask.fits already exists, as a file that no earlier search made"),
        ("--products pv", "1_pv.fits already exists"),
        ("--products noise --primary-beam link.fits", "the input noise-map.fits"),
        ("--products catalogue --at out/catalogue.ecsv", "the input catalogue.ecsv"),
    ):
        assert cause in run(f"find cube.fits -o out --overwrite {options}")
        assert {path: text for path, text in contents(out).items() if path in before} == before
    assert not run("find cube.fits -o out --overwrite --products csv --noise link.fits")
    others = ["ranking.top.png", "mask.fits", "sources/1_cube_copy.fits", "noise-map.fits"]
    assert {*contents(out)} == {out / n for n in (*names, *others, "catalogue.csv", *ALWAYS)}


def test_the_names_that_are_checked_first_are_those_written(tmp_path):
    image = radiosift.find(radiosift.mock("continuum", size=128).cube())
    for result in (radiosift.find(MOCK), image):
        out = tmp_path / result.mode
        result.write(out, products=list(WRITERS[result.mode]))
        expected = {path for name in file_names(WRITERS[result.mode]) for path in out.glob(name)}
        assert {*out.iterdir()} == {*expected, *(out / name for name in ALWAYS)}
        result.write(out, products="csv", overwrite=True)
        assert {path.suffix for path in out.rglob("*")} == {".csv", ".json", ".npz"}


def test_a_run_killed_while_it_moves_files_can_be_repeated(tmp_path, monkeypatch):
    result = radiosift.find(MOCK)
    result.write(tmp_path)
    replace = os.replace

    def stop_at_the_mask(old, new):
        if str(new).endswith("mask.fits"):
            raise KeyboardInterrupt
        replace(old, new)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", stop_at_the_mask)
        result.write(tmp_path, overwrite=True)
    result.write(tmp_path, products="csv")
    assert {path.name for path in tmp_path.iterdir()} == {"catalogue.csv", *ALWAYS}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("completeness cube.fits -o completeness.png", "completeness.png is a file"),
        ("completeness cube.fits -o . --overwrite --noise completeness.png", "replace the input"),
        ("compress cube.fits a.jph --labels a.jph --overwrite", "replace the input"),
        ("study cube.fits -o . --labels study.ecsv --overwrite", "replace the input"),
        ("rank a.top.png b.png c.png -o a.ecsv --overwrite", "replace the input"),
        ("study cube.fits -o . --overwrite", "study.ecsv already exists, and radiosift did not"),
        ("completeness cube.fits -o . --overwrite", "radiosift did not write it"),
        ("classify cube.fits --overwrite", "radiosift did not write it"),
        ("train classifier . cube.fits", "loss.png is not from a stopped training"),
        ("extract cube.fits a.jph/b.fits", "a.jph is a file"),
    ],
)
def test_other_commands_refuse_before_the_work(run, line, cause, tmp_path):
    for name in (
        "completeness.png",
        "a.jph",
        "study.ecsv",
        "a.top.png",
        "classes.ecsv",
        "loss.png",
    ):
        (tmp_path / name).write_text("x,y,z\n5,5,5\n")
    before = contents(tmp_path)
    assert cause in run(line)
    assert contents(tmp_path) == before


def test_the_loser_of_two_runs_is_told_at_once(run, tmp_path):
    with claimed(tmp_path / "out/.unfinished", tmp_path / "out"):
        assert "Another run is writing out" in run("find cube.fits -o out")
    with staged(tmp_path / "a.fits", False) as partial:
        partial.write_text("first")
        assert "Another run is writing a.fits" in run("extract cube.fits a.fits")
        assert not run("extract cube.fits b.fits")
    assert (tmp_path / "a.fits").read_text() == "first"
    assert {path.name for path in tmp_path.iterdir()} == {"a.fits", "b.fits", "cube.fits"}


STOPPED = """
import os, resource, signal, sys
from radiosift.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
def stop(event, arguments):
    if event == sys.argv[1] and str(arguments[0]).endswith(sys.argv[2]):
        os.kill(os.getpid(), int(sys.argv[3]))
sys.addaudithook(stop)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[4]),) * 2)
sys.exit(main(["compress", "cube.fits", "a.jph"]))
"""


@posix
@pytest.mark.parametrize(
    ("when", "stop", "most_bytes", "code", "message"),
    [
        ("import cyclopts", "SIGINT", -1, 130, "Stopped.\n"),
        ("os.rename partial", "SIGTERM", -1, 143, "Stopped.\n"),
        ("os.rename partial", "SIGKILL", -1, -9, ""),
        ("never never", "SIGKILL", 999, 1, "radiosift: Cannot write a.jph: File too large."),
    ],
)
def test_a_stopped_command_leaves_nothing(run, when, stop, most_bytes, code, message, tmp_path):
    numbers = (str(int(getattr(signal, stop))), str(most_bytes))
    line = [sys.executable, "-B", "-c", STOPPED, *when.split(), *numbers]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (code, bool(message))
    assert done.stderr.startswith(message)
    assert len(list(tmp_path.iterdir())) == 1 + (stop == "SIGKILL" and not message)
    assert not run("extract cube.fits b.fits")
    assert {path.name for path in tmp_path.iterdir()} == {"b.fits", "cube.fits"}


@pytest.mark.parametrize("change", ["written", "cut short", "replaced", "noise map"])
def test_an_input_that_changes_stops_the_search(run, change, tmp_path):
    cube, noise = tmp_path / "cube.fits", tmp_path / "noise.fits"
    fits.writeto(noise, np.ones(open_cube(cube).shape[1:], "f4"))
    waiting = [True]

    def progress(stage, *_):
        if stage == "search" and waiting and waiting.pop():
            if change == "replaced":
                shutil.copy(cube, tmp_path / "new").replace(cube)
            with (noise if change == "noise map" else cube).open("r+b") as file:
                file.seek(9000)
                file.truncate() if change == "cut short" else file.write(b"1234")

    with pytest.raises(InputError, match=r"\.fits changed while it was being read"):
        radiosift.find(cube, noise=noise, progress=progress, resume=tmp_path / "saved")
    assert not contents(tmp_path / "saved")


@pytest.mark.parametrize("name", ["cube.fits", "cube.jph", "cube.fz", "cube.h5"])
def test_an_open_cube_notices_a_change(run, name, tmp_path):
    import h5py

    data, header = fits.getdata("cube.fits", header=True)
    radiosift.compress("cube.fits", "cube.jph")
    fits.CompImageHDU(data, header, compression_type="GZIP_1").writeto("cube.fz")
    with h5py.File("cube.h5", "w") as file:
        file["0/DATA"] = data
        file["0"].attrs.update({key: header[key] for key in header["C*"]})
    cube = open_cube(name)
    with (tmp_path / name).open("ab") as file:
        file.write(b"more")
    with pytest.raises(InputError, match="changed while"):
        cube.read()


@posix
def test_a_file_cut_short_in_the_middle_of_a_copy_is_no_bus_error(tmp_path):
    (path := tmp_path / "a").write_bytes(bytes(2**20))

    def cut_after_mapping(whole):
        os.truncate(path, 10)
        return whole[:, 5:9]

    with path.open("rb") as file, pytest.raises(InputError, match="changed while"):
        MappedArray(file, 0, (256, 1024), "f4").copy(cut_after_mapping)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(data=st.data(), shape=st.lists(st.sampled_from([1, 2, 5, 90]), min_size=2, max_size=3))
def test_sections_are_those_of_the_array(data, shape, tmp_path_factory):
    array = np.arange(np.prod(shape), dtype=">f4").reshape(shape)
    (path := tmp_path_factory.getbasetemp() / "section").write_bytes(b"abc" + array.tobytes())
    ends = [sorted(data.draw(st.tuples(*[st.integers(0, n)] * 2))) for n in shape]
    index, order = (
        tuple(slice(*each) for each in ends),
        data.draw(st.permutations(range(len(shape)))),
    )
    with path.open("rb") as file:
        copy = MappedArray(file, 3, tuple(shape), ">f4").copy(lambda a: a[index].transpose(order))
    assert np.array_equal(copy, array[index].transpose(order))


def test_later_commands_notice_a_replaced_input(run, tmp_path):
    assert not run("find cube.fits -o out")
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text()
    shutil.copy("cube.fits", tmp_path / "copy").replace("cube.fits")
    assert SearchedInput.read(tmp_path / "out").open().name == "cube.fits"
    data, header = fits.getdata("cube.fits", header=True)
    fits.writeto("cube.fits", data[:, ::-1], header, overwrite=True)
    for command in ("rank", "review"):
        assert "has changed since it was searched" in run(f"{command} out")
    # The first release kept no digest.
    record = json.loads((path := tmp_path / "out/run.json").read_text())
    del record["input"]["digest"]
    path.write_text(json.dumps(record))
    fits.writeto("cube.fits", data[1:], header, overwrite=True)
    assert "has changed since it was searched" in run("rank out")


@pytest.mark.parametrize(
    ("slurm", "files", "cores", "mib"),
    [
        ({"CPUS_PER_TASK": 3, "CPUS_ON_NODE": 9, "MEM_PER_NODE": 1000}, {}, 3, 800),
        ({"CPUS_ON_NODE": 5, "MEM_PER_CPU": 100}, {}, 5, 400),
        ({}, {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3, None),
        ({}, {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, 1, None),
        ({}, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64, None),
    ],
)
def test_the_limits_of_a_job_are_obeyed(slurm, files, cores, mib, tmp_path, monkeypatch):
    for name, text in (files | {"own": "0::/job/step\n4:cpu,cpuacct:/docker/1\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    monkeypatch.setattr(os, "environ", {f"SLURM_{key}": str(n) for key, n in slurm.items()})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    assert thread_count(None) == cores
    assert mib in (None, default_memory() >> 20)


@pytest.mark.parametrize("kind", ["fits", "ascii.csv", "votable"])
def test_a_table_that_unpacks_without_end_is_refused(kind, tmp_path):
    Table({"x": [1.0], "y": [2.0]}).write(path := tmp_path / "t", format=kind)
    path.write_bytes(gzip.compress(path.read_bytes()) + gzip.compress(b"1,1\n" * 2**18) * 40)
    with pytest.raises(InputError, match="unpacks to over 4 MB"):
        read_table(path)
