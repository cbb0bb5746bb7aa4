"""The read path: from a view and a read point to the rows that a caller gets."""
