"""A run that is stopped goes on from where it was, unless something has changed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zlib

import numpy as np
import pytest
from astropy.table import QTable
from catalogues import assert_same
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import radiosift
from radiosift import InputError
from radiosift.api.folders import UNFINISHED
from radiosift.cli import main
from radiosift.core.quality import Quality
from radiosift.execution.serialisation import deserialise, serialise
from radiosift.line.detect.candidates import CANDIDATE
from radiosift.line.source import Estimate
from radiosift.models.card import DEFAULT_FINDER

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

STOPPING = """
import os, signal, sys
from radiosift.cli import main
# A background job inherits Ctrl-C as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
from radiosift.execution.checkpoints import Checkpoints
save = Checkpoints.save
def save_then_stop(self, name, outcome):
    save(self, name, outcome)
    if name.startswith("search"):
        Checkpoints.save = save
        os.kill(os.getpid(), int(sys.argv[1]))
Checkpoints.save = save_then_stop
sys.exit(main(sys.argv[2:]))
"""
FULL_DISK = """
import resource, sys
from radiosift.cli import main
import radiosift.line.search
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
"""


def command(cube, folder, *more):
    return ["find", str(cube), "-o", str(folder), "--threads", "1", *more]


def child(script, number, arguments):
    line = [sys.executable, "-B", "-c", script, str(int(number)), *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def resumed(folder):
    return json.loads((folder / "run.json").read_text())["execution"]["resumed_tasks"]


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_stopped_run_goes_on_to_the_same_catalogue(stop, long_file, long_catalogue, tmp_path):
    arguments = command(long_file, tmp_path, "--products", "catalogue,mask")
    stopped = child(STOPPING, getattr(signal, stop), arguments)
    assert stopped.returncode == (130 if stop == "SIGINT" else -signal.SIGKILL)
    assert stopped.stderr.count("\n") == (stop == "SIGINT")
    assert [path.name for path in tmp_path.iterdir()] == [UNFINISHED]
    assert main(arguments) == 0
    assert resumed(tmp_path) in (4, 5)
    assert_same(QTable.read(tmp_path / "catalogue.ecsv"), long_catalogue)
    assert not (tmp_path / UNFINISHED).exists()


@posix
@pytest.mark.parametrize(("most_bytes", "least_resumed"), [(2_000, 0), (400_000, 8)])
def test_full_disk_keeps_finished_work_and_nothing_else(
    most_bytes, least_resumed, long_file, long_catalogue, tmp_path
):
    arguments = command(long_file, tmp_path, "--products", "catalogue,noise-cube")
    failed = child(FULL_DISK, most_bytes, arguments)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert [path.name for path in tmp_path.iterdir()] == [UNFINISHED]
    assert not list(tmp_path.rglob("*.partial"))
    assert main(arguments) == 0
    assert resumed(tmp_path) >= least_resumed
    assert_same(QTable.read(tmp_path / "catalogue.ecsv"), long_catalogue)


def test_changes_are_noticed_and_cost_no_saved_work(small_file, tmp_path):
    cube, model = tmp_path / "cube.fits", tmp_path / "model"
    shutil.copy2(small_file, cube)
    shutil.copytree(DEFAULT_FINDER, model)

    def run(**options):
        record = radiosift.find(cube, resume=tmp_path / "saved", model=model, **options).run
        return record["execution"]["resumed_tasks"], " ".join(record["notes"])

    assert run() == (0, "")
    assert run(negative=True) == (
        0,
        "An unfinished run was not continued, because --negative changed.",
    )
    assert run(device="cpu")[0] >= 3
    card = model / "card.json"
    card.write_text(card.read_text().replace('"x": 1.', '"x": 2.'))
    assert "because model changed" in run()[1]
    # The same size and time of change, but other pixels.
    with cube.open("r+b") as file:
        file.seek(2880 * 8)
        file.write(bytes(400))
    shutil.copystat(small_file, cube)
    assert run() == (0, "An unfinished run was not continued, because input changed.")


def test_damaged_task_is_done_again(small_file, small_result, tmp_path):
    radiosift.find(small_file, resume=tmp_path)
    tasks = sorted(tmp_path.glob("*/*-*-*"))
    tasks[0].write_bytes(tasks[0].read_bytes()[:-9])
    result = radiosift.find(small_file, resume=tmp_path)
    assert result.run["execution"]["resumed_tasks"] == len(tasks) - 1
    assert_same(result.catalogue, small_result.catalogue)


def test_cube_in_memory_cannot_be_resumed(small_mock, tmp_path):
    with pytest.raises(InputError, match="Give its path"):
        radiosift.find(small_mock.cube(), resume=tmp_path)


def test_many_inputs_survive_a_bad_one_and_are_not_repeated(small_file, tmp_path, capsys):
    inputs = [tmp_path / field / "cube.fits" for field in "abc"]
    for path in inputs:
        path.parent.mkdir()
        shutil.copy(small_file, path)
    inputs[1].write_text("not yet")
    arguments = ["find", *map(str, inputs), "-o", str(tmp_path / "out"), "--products", "catalogue"]
    assert main(arguments) == 1
    assert "1 of 3 inputs failed" in capsys.readouterr().err
    shutil.copy(small_file, inputs[1])
    assert main(arguments) == 0
    assert capsys.readouterr().out.count("already done") == 2
    assert len(list(tmp_path.glob("out/[abc]/cube_sources/catalogue.ecsv"))) == 3
    assert main([*arguments, "--negative"]) == 1
    assert capsys.readouterr().err.count("Add --overwrite") == 3
    assert main(["find", str(inputs[0]), str(inputs[0])]) == 1
    assert "Two inputs" in capsys.readouterr().err


LEAVES = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.slices(9),
    st.builds(Estimate, st.floats(), st.floats().map(np.float64)),
    st.integers(0, 255).map(Quality) | st.integers(0, 9).map(np.int32),
    arrays.arrays(
        st.sampled_from([bool, ">i2", complex, "U3"]), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.integers(0, 3).map(lambda rows: np.ones(rows, CANDIDATE)),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


@given(VALUES, st.integers(0))
def test_packing_keeps_values_and_types_and_shows_damage(value, place):
    packed = serialise(value)
    assert repr(deserialise(packed)) == repr(value)
    damaged = bytearray(packed)
    damaged[place % len(packed)] ^= 4
    for broken in (bytes(damaged), packed[: place % len(packed)]):
        with pytest.raises(ValueError, match="damaged"):
            deserialise(broken)


@pytest.mark.parametrize(
    "name", ["pathlib:Path", "radiosift.execution.checkpoints:discard_checkpoints"]
)
def test_saved_task_can_name_only_our_own_records(name):
    magic, body = serialise(None).partition(b"\n")[0], json.dumps([name, "x"]).encode() + b"\n"
    with pytest.raises(ValueError, match="not one of radiosift's types"):
        deserialise(magic + b"\n" + zlib.crc32(body).to_bytes(4) + body)
