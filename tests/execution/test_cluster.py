"""A real scheduler and two worker processes, on loopback, give the catalogue of a local run."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import QTable
from catalogues import assert_same

import radiosift
from radiosift import InputError
from radiosift.cli import main
from radiosift.execution.workers import start_workers
from radiosift.models.runtime import Model

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        # Stealing would make where a task runs depend on how long the others take.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_command_gives_the_local_catalogue(client, long_file, long_catalogue, tmp_path):
    address = client.scheduler.address
    assert main(["find", str(long_file), "-o", str(tmp_path), "--scheduler", address]) == 0
    assert_same(QTable.read(tmp_path / "catalogue.ecsv"), long_catalogue)
    done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) >= 1 and sum(done.values()) >= 8


@pytest.mark.parametrize("count", [2, 4])
def test_a_short_stage_is_shared_evenly(client, count):
    with start_workers(client=client) as workers:
        places = workers.run("where", lambda _: os.getpid(), range(count))
    assert list(Counter(places).values()) == [count // 2] * 2


def test_options_and_other_formats_travel_as_paths(client, small_file, tmp_path):
    with fits.open(small_file) as (hdu,):
        hdu.header["CDELT3"] *= -1
        hdu.writeto(tmp_path / "falling.fits")
        gain = np.linspace(0.5, 1, hdu.data[0].size, dtype=np.float32).reshape(hdu.data[:1].shape)
        fits.writeto(tmp_path / "gain.fits", gain, hdu.header)
    radiosift.compress(tmp_path / "falling.fits", tmp_path / "cube.jph")
    options = {"primary_beam": tmp_path / "gain.fits", "negative": True, "region": "x=10:"}
    there, here = (
        radiosift.find(tmp_path / "cube.jph", client=each, **options) for each in (client, None)
    )
    assert_same(there.catalogue, here.catalogue)


def test_each_worker_opens_the_cube_and_loads_the_model_once(client, small_file):
    cube, model = radiosift.open_cube(small_file), Model()

    def mark(_):
        marks = (vars(each).setdefault("mark", os.urandom(4).hex()) for each in (cube.store, model))
        return os.getpid(), *marks

    with start_workers(client=client) as workers:
        seen = {each for _ in range(3) for each in workers.run("mark", mark, range(8))}
    assert len(seen) == len({pid for pid, *_ in seen}) <= 2
    assert os.getpid() not in {pid for pid, *_ in seen}


def test_cube_in_memory_is_refused(client, small_mock):
    with pytest.raises(InputError, match="give its path"):
        radiosift.find(small_mock.cube(), client=client)


def test_missing_device_is_reported_from_the_workers(client, small_file):
    with pytest.raises(InputError, match="cuda:63"):
        radiosift.find(small_file, client=client, device="cuda:63")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_killed_worker_changes_nothing(client, long_file, long_catalogue):
    victims = list(client.run(os.getpid).values())[:1]

    def kill_one(stage, done, total):
        if stage == "search" and 0 < done < total and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    assert_same(
        radiosift.find(long_file, client=client, progress=kill_one).catalogue, long_catalogue
    )
    assert not victims


def test_absent_scheduler_gets_one_line(small_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("radiosift.execution.cluster._CONNECT_SECONDS", 0.2)
    # A port of our own, on which nothing listens.
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        for address in ("tcp://{}:{}".format(*ours.getsockname()), "", "tcp://"):
            assert main(["find", str(small_file), "-o", str(tmp_path), "--scheduler", address]) == 1
            assert capsys.readouterr().err.count("\n") == 1


LONELY = """
import sys
from radiosift.cli import main
from radiosift.execution import cluster
cluster._QUIET_SECONDS, cluster._CONNECT_SECONDS = 0.2, 2
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_no_workers_and_then_no_scheduler_each_get_one_line(small_file, tmp_path):
    note = tmp_path / "scheduler.json"
    line = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1"]
    line += ["--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(
        [*line, "--scheduler-file", note], stderr=subprocess.DEVNULL
    ) as scheduler:
        try:
            while scheduler.poll() is None and not (
                note.exists() and note.read_text().endswith("}")
            ):
                time.sleep(0.1)
            address = json.loads(note.read_text())["address"]
            line = [sys.executable, "-c", LONELY, "find", small_file, "-o", tmp_path / "out"]
            with subprocess.Popen([*line, "--scheduler", address], stderr=subprocess.PIPE) as find:
                first = find.stderr.readline()
                scheduler.kill()
                rest = find.stderr.readlines()
        finally:
            scheduler.kill()
    assert first.startswith(b"Waiting for workers")
    assert (find.returncode, len(rest)) == (1, 1), rest
    assert b"scheduler went away" in rest[0]
