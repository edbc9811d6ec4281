"""astropy's quick VOTable writer corrupts memory when a row is 256, 512, ... characters long."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
from astropy.table import QTable
from radiosift.products.tables import write_votable

for length in range(150, 250):
    write_votable(QTable({"name": ["x" * length], "flux": [1.5]}), Path(sys.argv[1]))
"""


def test_rows_of_any_length_stay_in_their_memory(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path / "table.xml"]
    done = subprocess.run(command, env=os.environ | {"PYTHONMALLOC": "debug"}, capture_output=True)
    assert done.returncode == 0, done.stderr[:300]
