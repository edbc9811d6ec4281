"""Time every command and public function on a small input, and on one ten times as large."""

import argparse
import ast
import contextlib
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import features
from speed import measure

SCALES = (1, 10)
AREAS = [module.name for module in pkgutil.iter_modules(features.__path__)]


def timed(arguments):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    cost = measure([sys.executable, *arguments], 1)
    return f"{cost.wall:.1f} s, {cost.mebibytes:.0f} MiB"


def cells(case):
    command = case.command and timed(["-m", "radiosift", *shlex.split(case.command)])
    python = case.python and timed(["-c", f"import radiosift\n{case.python}"])
    return f"{case.size} | {command or ''} | {python or ''}"


def cases(area, folder, scale):
    """Made in another process, since a child's peak memory counts whatever this one has loaded."""
    folder.mkdir(parents=True, exist_ok=True)
    call = f"features.{area}.cases(pathlib.Path({str(folder)!r}), {scale})"
    code = f"import pathlib, features.{area}; print([tuple(case) for case in {call}])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return [features.Case(*each) for each in ast.literal_eval(printed.decode().splitlines()[-1])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for the inputs")
    parser.add_argument("--areas", nargs="+", choices=AREAS, default=AREAS)
    parser.add_argument("--only", default="", help="a pattern that a case's name must hold")
    options = parser.parse_args()
    print("| Feature | Small | Command | Python | Ten times | Command | Python |")
    print("|---" * 7 + "|")
    for area in options.areas:
        folders = [options.work.resolve() / f"{area}{scale}" for scale in SCALES]
        for pair in zip(*map(cases, [area] * 2, folders, SCALES), strict=True):
            if re.search(options.only, pair[0].name):
                row = [pair[0].name]
                for case, folder in zip(pair, folders, strict=True):
                    with contextlib.chdir(folder):
                        row.append(cells(case))
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
