"""The page's menus are kept in the folder, since a browser forgets them with each new address."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from radiosift.errors import InputError
from radiosift.io.destination import staged
from radiosift.review.session import FILTERS, ORDERS

SETTINGS_FILE, FORMAT_VERSION = ".review.json", 1

_CHOICES = {
    # A new start would not know what the sources were to be like.
    "order": [order for order in ORDERS if order != "similar"],
    "among": FILTERS,
    "advance": ("any", "verdict", "score", "kind", "never"),
}


def read_settings(folder: Path) -> dict[str, str]:
    """Give those that were kept and can be understood."""
    with suppress(OSError, ValueError, AttributeError):
        return _valid(json.loads((folder / SETTINGS_FILE).read_bytes()))
    return {}


def write_settings(folder: Path, settings: dict[str, Any]) -> None:
    """Keep the valid ones. A folder that cannot be written costs only a few clicks."""
    record = {"format_version": FORMAT_VERSION} | read_settings(folder) | _valid(settings)
    with suppress(OSError, InputError), staged(folder / SETTINGS_FILE, True) as partial:
        partial.write_text(json.dumps(record) + "\n", encoding="utf-8")


def _valid(settings: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value in _CHOICES.get(name, ())}
