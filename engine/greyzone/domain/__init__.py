"""Frozen records, calls and cut-offs."""
