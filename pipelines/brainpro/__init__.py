"""From raw EEG to evaluation tables, as plain functions. See `brainpro.stages`."""
