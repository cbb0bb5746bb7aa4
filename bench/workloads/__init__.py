"""The jobs that are measured, on synthetic data.

Users of HBase have described `feed`, `faces`, `reports` and `objects` in public.

Except in `people`, a row is a function of its number, so data of any size can be streamed, and any
answer worked out, without keeping a copy. Columns are written in sorted order.
"""
