"""The write path: from what a caller passed to the log and the MemStores."""
