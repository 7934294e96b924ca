"""The stages of the `evaluate` job, from a pretrained model to the tables and the report."""
