"""The physical tests, which alone may keep something bright out of the catalogue."""
