"""The processes behind `brainpro run` and `brainpro ui`."""
