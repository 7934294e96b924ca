"""Using a trained model on new recordings, which needs neither a workspace nor Dagster."""
