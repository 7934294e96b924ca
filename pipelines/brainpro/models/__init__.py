"""The baselines, and the model folder with its metadata and its card."""
