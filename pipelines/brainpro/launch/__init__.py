"""Running training in other processes: with torchrun on this machine, or through Slurm."""
