"""Compaction: `policy` chooses files and says why, and `compactor` rewrites them."""
