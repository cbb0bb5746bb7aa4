"""HBase's shell, over the public API, so that it serves a folder and a cluster alike.

Lowest first: `values`, `tokens`, `syntax` and `parser` turn text into a tree. `output`, `session`,
`attributes` and `commands` are the commands and what they share. `ruby`, `java` and `interpreter`
work out a tree's value, and `runner` runs a script. `prompt` and `terminal` alone load
prompt_toolkit.
"""
