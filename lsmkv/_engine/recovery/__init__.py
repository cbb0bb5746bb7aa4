"""Opening a folder: `recovery` for the writer and `replica` for a reader, both by `replay`."""
