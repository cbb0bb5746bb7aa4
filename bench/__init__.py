"""lsmkv beside other stores, on synthetic data. Run `python -m bench --help`. It needs Linux.

To judge the figures, read `harness` (how time is taken), `peers` (how each store is set up and
called), `workloads` (the data) and `suites` (what is run, and the floors and targets).
"""
