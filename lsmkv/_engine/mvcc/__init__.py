"""Cells and their versions: their forms, their timestamps, and which of them count."""
