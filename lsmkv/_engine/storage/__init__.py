"""The parts of an LSM tree: the log, MemStores, store files, MOB files and the manifest."""
