"""Runs: one model on one fold of a benchmark, with one seed."""
