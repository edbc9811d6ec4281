"""Run the SKA challenges' official scorer, in the Python that RADIOSIFT_SDC_PYTHON names."""

import itertools
import json
import os
import subprocess
import tempfile
from pathlib import Path

from radiosift.evaluate.entries import write_submission


def scores(script, pairs):
    """A line of JSON from `script` for each (entry, truth), or None if there is no scorer."""
    python = os.environ.get("RADIOSIFT_SDC_PYTHON")
    if python is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.txt") for number in range(2 * len(pairs))]
        for table, file in zip(itertools.chain(*pairs), files, strict=True):
            write_submission(table, file)
        run = subprocess.run([python, "-c", script, *files], capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"The official scorer failed:\n{run.stderr[-2000:]}")
    return [json.loads(line) for line in run.stdout.splitlines()]
