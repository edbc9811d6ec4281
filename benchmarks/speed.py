"""Whole-process time and peak memory of radiosift and SoFiA, side by side on the same cores."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import mocks
import sofia


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float

    def __str__(self):
        return f"{self.wall:7.2f} s {self.cpu:7.1f} CPU s {self.mebibytes:6.0f} MiB"


def _watch_children(pid, peaks, finished):
    """Record each child's peak memory in KiB, as Linux reports it."""
    while not finished.wait(0.2):
        with suppress(OSError, TypeError):
            for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                for child in listing.read_text().split():
                    status = Path(f"/proc/{child}/status").read_text()
                    peaks[child] = int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def measure(command, repeats):
    """The fastest of some runs. Memory is the sum of the peaks of all its processes."""
    runs = []
    for _ in range(repeats):
        started, peaks, finished = time.perf_counter(), {}, threading.Event()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        threading.Thread(target=_watch_children, args=(process.pid, peaks, finished)).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        finished.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"{command} failed.")
        kibibytes = usage.ru_maxrss + sum(peaks.values())
        runs.append(Cost(wall, usage.ru_utime + usage.ru_stime, kibibytes / 1024))
    return min(runs)


def reading_seconds(path):
    """To read a file from start to end and do nothing with it, which also fills the page cache."""
    started, buffer = time.perf_counter(), bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - started


def find_command(path, *options):
    output = ["-o", str(path.with_name("timed")), "--overwrite"]
    return [sys.executable, "-m", "radiosift", "find", str(path), *output, *options]


def main():
    parser = mocks.parser(__doc__)
    parser.set_defaults(kinds=("ska", "askap"), seeds=(1,))
    options = parser.parse_args()
    if not sofia.available():
        print("Skipping SoFiA: there is no `sofia` on PATH.")
    for kind in options.kinds:
        case = mocks.case(options.work, kind, options.seeds[0])
        seconds = min(reading_seconds(case.path) for _ in range(2))
        print(f"{kind:<10}{'reading the file':<30}{seconds:7.2f} s")
        commands = {
            "radiosift, catalogue": find_command(case.path, "--products", "catalogue"),
            "radiosift, default products": find_command(case.path),
        }
        if sofia.available():
            commands["SoFiA, 15 kernels"] = sofia.command(case, sofia.USUAL)[0]
            commands["SoFiA, 10 kernels"] = sofia.command(case, sofia.FEWER_KERNELS)[0]
        first = None
        for name, command in commands.items():
            cost = measure(command, 3 if "radiosift" in name else 1)
            first = first or cost.wall
            print(f"{kind:<10}{name:<30}{cost}  x{cost.wall / first:.1f}")


if __name__ == "__main__":
    main()
