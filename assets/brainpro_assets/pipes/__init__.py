"""Running a training stage in a process of its own, through Dagster Pipes."""
