"""Keeping a workspace current: what is newest, what has changed, and what can go."""
