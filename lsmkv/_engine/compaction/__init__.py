"""All that changes which files hold a store's rows: flushes, compactions, splits, range deletes.

`policy` chooses files and says why. `flush` and `compactor` both write through `rewrite`.
"""
