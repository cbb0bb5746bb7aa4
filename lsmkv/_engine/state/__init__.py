"""An open database in memory: its views, its locks, and the files that it no longer needs."""
