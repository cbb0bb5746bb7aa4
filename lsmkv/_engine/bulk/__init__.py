"""Bulk loads: `sorting` orders the writes, `files` and `entries` store them, and `load` commits."""
