"""What the `brainpro` commands do, as functions."""
