"""Using a trained model on new recordings. None of this needs a workspace or Dagster."""
