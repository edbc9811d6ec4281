"""Whole-process time and peak memory on the `continuum` mock, side by side on the same cores.

The peers run at their defaults. Only the faster goes on to larger images, and none to the largest.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from continuum_peers import AEGEAN, BDSF
from speed import measure

SMALL, LARGEST_FOR_PEERS = 2048, 8192


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for images and results")
    parser.add_argument("--sizes", nargs="+", type=int, default=(2048, 8192, 20000))
    options = parser.parse_args()
    radiosift, cores = [sys.executable, "-m", "radiosift"], len(os.sched_getaffinity(0))
    peers = [peer for peer in (BDSF, AEGEAN) if peer.available()]
    for size in options.sizes:
        image, commands = options.work / f"speed_{size}.fits", {}
        if not image.exists():
            # In another process, since a child's peak memory starts from its parent's.
            commands["simulate"] = ["simulate", image, "--kind", "continuum", "--size", str(size)]
        find = ["find", image, "-o", options.work / "timed", "--overwrite"]
        if size <= SMALL:
            commands["find, default products"] = find
        commands["find, catalogue"] = [*find, "--products", "catalogue"]
        for name, command in commands.items():
            repeats = 3 if size <= SMALL and name != "simulate" else 1
            ours = measure([*radiosift, *command], repeats)
            show(size, name, *ours)
        walls = []
        for peer in peers if size <= LARGEST_FOR_PEERS else ():
            steps = peer.commands(image, {}, options.work / f"timed_{peer.name}", cores)
            wall, cpu, memory = np.transpose([measure(step, 1) for step in steps])
            walls.append(wall.sum())
            show(
                size,
                f"{peer.name} (x{wall.sum() / ours[0]:.1f})",
                wall.sum(),
                cpu.sum(),
                memory.max(),
            )
        peers = [peers[np.argmin(walls)]] if walls else []


def show(size, name, wall, cpu, mebibytes):
    print(f"{size:<7}{name:<26}{wall:7.2f} s {cpu:7.1f} CPU s {mebibytes:6.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
