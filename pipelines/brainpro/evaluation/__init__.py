"""Splits, leakage checks, baselines, scores and tables."""
