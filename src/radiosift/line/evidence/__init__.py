"""Obvious emission and absorption, found from the pixels with no network and no population."""
