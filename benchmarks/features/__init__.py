"""The cases of every_feature.py. Each module has `cases(work, scale)`.

That function writes its inputs into `work`, `scale` times the small size, unless they are there.
"""

from typing import NamedTuple


class Case(NamedTuple):
    """`command` follows `radiosift`, and `python` follows `import radiosift`. Both run in `work`.

    Outputs go under out/, which is emptied before each run.
    """

    name: str
    size: str
    command: str | None = None
    python: str | None = None
