"""The stages of the `prepare` job, from a dataset's files to its windows."""
