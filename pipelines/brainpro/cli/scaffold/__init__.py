"""The YAML files that `brainpro add` and `brainpro train` write for a folder of recordings."""
