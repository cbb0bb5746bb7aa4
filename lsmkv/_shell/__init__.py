"""HBase's shell, over the public API, so that it serves a folder and a cluster alike.

Lowest first: `values` and `tokens`, `parser`, `output`, `session`, `attributes`, `commands`,
`runner`, and `terminal`, which alone loads prompt_toolkit.
"""
