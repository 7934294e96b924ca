"""The resources that every asset is given: the I/O manager and the run's settings."""
