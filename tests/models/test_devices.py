"""Every runtime gives the same catalogue, and none of them reports home."""

import shutil
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from catalogues import assert_same

import radiosift
from radiosift import InputError
from radiosift.models import engines, runtime
from radiosift.models import line_layout as layout
from radiosift.models.card import DEFAULT_FINDER, WEIGHTS
from radiosift.models.devices import Device, parse_devices
from radiosift.models.runtime import Model


def needs(name):
    # Importing openvino to see whether it is there would send its telemetry.
    return pytest.mark.skipif(find_spec(name) is None, reason=f"needs {name}")


def examples(count):
    shapes = (count, layout.CHANNELS, layout.FEATURES), (count, len(layout.CONTEXT))
    return [np.random.default_rng(0).standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize(
    "device",
    [
        pytest.param("openvino", marks=needs("openvino")),
        pytest.param("torch:cpu", marks=needs("torch")),
        pytest.param("cpu,openvino,torch", marks=[needs("openvino"), needs("torch")]),
    ],
)
def test_runtimes_agree(device, long_file, long_catalogue):
    result = radiosift.find(long_file, device=device, threads=2)
    assert_same(result.catalogue, long_catalogue)
    assert result.run["execution"]["devices"] == list(map(str, parse_devices(device)))


@needs("openvino")
def test_fixed_shapes_as_an_npu_needs_them():
    engine, (view, context) = engines._OpenVino(DEFAULT_FINDER, "CPU"), examples(35)
    engine._fixed = True
    for count in (3, 35):
        (answers,) = engine({"view": view[:count], "context": context[:count]})
        np.testing.assert_allclose(answers, Model()(view, context)[:count], atol=1e-3)


@needs("torch")
def test_sixteen_bits_as_an_npu_has_them_change_nothing_beyond_the_errors(
    long_file, long_catalogue, monkeypatch
):
    from radiosift.models.networks.finder import FinderNetwork

    def forward(self, view, context, exact=FinderNetwork.forward):
        return exact(self.half(), view.half(), context.half()).float()

    monkeypatch.setattr(FinderNetwork, "forward", forward)
    found = radiosift.find(long_file, device="torch", threads=1).catalogue
    assert len(found) == len(long_catalogue)
    for name in ("x", "y", "z", "flux", "w20"):
        shifts = np.sort(found[name].value) - np.sort(long_catalogue[name].value)
        assert 0 < np.abs(shifts).max() < 0.1 * np.median(long_catalogue[f"{name}_err"].value)


@needs("torch")
def test_weights_that_are_not_the_graphs_are_refused(tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(DEFAULT_FINDER, tmp_path / "model")
    weights = load_file(folder / WEIGHTS)
    save_file(weights | {"head.weight": -weights["head.weight"]}, tmp_path / "other")
    (tmp_path / "other").replace(folder / WEIGHTS)
    with pytest.raises(InputError, match="wrong answers"):
        Model(folder, "torch")(*examples(2))


def test_gpus_are_chosen_for_long_jobs_and_fed_from_one_queue(monkeypatch):
    cards, calls, together = parse_devices("cuda:0,cuda:1"), Counter(), threading.Barrier(4)

    def on_the_cpu_instead(device, folder, card):
        engine = engines.start_engine(Device("onnxruntime"), folder, card)

        def run(inputs):
            if device in cards:
                together.wait(30)
                calls[device] += 1
            return engine(inputs)

        return run

    monkeypatch.setattr(runtime, "gpus", lambda: cards)
    monkeypatch.setattr(runtime, "start_engine", on_the_cpu_instead)
    short, long, inputs = Model(), Model(long_job=True), examples(2)
    with ThreadPoolExecutor(6) as pool:
        for answers in pool.map(lambda _: long(*inputs), range(12)):
            np.testing.assert_array_equal(answers, short(*inputs))
    assert set(calls) == set(cards)
    assert short.devices == [Device("onnxruntime")]
    assert long.batch > short.batch


@pytest.mark.parametrize(
    ("device", "cure"),
    [
        ("gpu", "Use auto, cpu"),
        ("cpu,", "Use auto, cpu"),
        ("cuda:x", "Use auto, cpu"),
        ("cuda:63", "[Ii]nstall"),
        ("openvino:npu.63", "[Ii]nstall"),
    ],
)
def test_unknown_or_absent_device_gets_a_cure(device, cure, small_file):
    with pytest.raises(InputError, match=cure):
        radiosift.find(small_file, device=device)


@needs("openvino")
def test_openvino_loads_no_telemetry_and_opens_no_socket(small_file, tmp_path):
    script = """
import os, sys
def forbid(event, arguments):
    if event.startswith(("socket.", "os.fork", "urllib.")) and event != "socket.gethostname":
        print(event, flush=True)
        os._exit(3)
sys.addaudithook(forbid)
import radiosift
assert len(radiosift.find(sys.argv[1], device="openvino").catalogue)
assert "openvino" in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert not [name for name in sys.modules if "telemetry" in name or "tools.ovc" in name]
"""
    home = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script, small_file], check=True, env=home)
    # Either runtime would leave the identifier that it reports under.
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("fails", ["at the start", "in use", "silently"])
def test_a_gpu_that_is_counted_but_unusable(fails, monkeypatch):
    def broken(device, folder, card):
        engine = engines.start_engine(Device("onnxruntime"), folder, card)

        def run(inputs):
            if fails == "silently":
                return [-each for each in engine(inputs)]
            raise RuntimeError("CUDA error: no kernel image is available\nMore lines")

        if device.unit == "cpu":
            return engine
        return run(None) if fails == "at the start" else run

    monkeypatch.setattr(runtime, "gpus", lambda: parse_devices("cuda:0"))
    monkeypatch.setattr(runtime, "start_engine", broken)
    model, inputs = Model(long_job=True), examples(2)
    for _ in range(2):
        np.testing.assert_array_equal(model(*inputs), Model()(*inputs))
    (note,) = model.notes
    assert "cuda:0 could not be used" in note and model.on_cpu
    with pytest.raises(InputError, match=r"^[^\n]*--device cpu\.$"):
        Model(device="cuda")(*inputs)
