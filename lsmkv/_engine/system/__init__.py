"""What the engine needs of the operating system: files, object stores, locks and logging."""
