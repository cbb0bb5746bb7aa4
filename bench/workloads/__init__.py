"""Four jobs that users of HBase have described in public, and two more, on synthetic data.

Except in `people`, a row is a function of its number, so data of any size can be streamed, and any
answer worked out, without keeping a copy. Columns are written in sorted order.
"""
