"""Whole-process time and peak memory of radiosift and SoFiA, side by side on the same cores."""

import os
import subprocess
import sys
import time

import mocks
import sofia


def measure(command, repeats):
    """The fastest of some runs: wall seconds, CPU seconds and peak MiB."""
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"{command} failed.")
        runs.append(
            (time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        )
    return min(runs)


def main():
    parser = mocks.parser(__doc__)
    parser.set_defaults(kinds=("ska", "askap"), seeds=(1,))
    options = parser.parse_args()
    if not sofia.available():
        print("Skipping SoFiA: there is no `sofia` on PATH.")
    for kind in options.kinds:
        case = mocks.case(options.work, kind, options.seeds[0])
        find = [sys.executable, "-m", "radiosift", "find", str(case.path)]
        find += ["-o", str(options.work / "timed"), "--overwrite"]
        commands = {
            "radiosift, catalogue": [*find, "--products", "catalogue"],
            "radiosift, default products": find,
        }
        if sofia.available():
            commands["SoFiA, 15 kernels"] = sofia.command(case, sofia.USUAL)[0]
            commands["SoFiA, 10 kernels"] = sofia.command(case, sofia.FEWER_KERNELS)[0]
        first = None
        for name, command in commands.items():
            wall, cpu, mebibytes = measure(command, 3 if "radiosift" in name else 1)
            first = first or wall
            print(
                f"{kind:<10}{name:<30}{wall:6.2f} s {cpu:6.1f} CPU s "
                f"{mebibytes:6.0f} MiB  x{wall / first:.1f}"
            )


if __name__ == "__main__":
    main()
