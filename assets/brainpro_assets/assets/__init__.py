"""The assets of the three jobs, and the metadata that they report."""
