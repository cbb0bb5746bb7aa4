"""Upkeep: `maintenance` says what is due, and `scheduler` on which thread it runs."""
