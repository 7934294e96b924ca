"""What `brainpro add` and `brainpro inspect` do, as functions."""
