"""Runs. A run trains or tests one model on one fold of a benchmark, with one seed."""
