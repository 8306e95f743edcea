"""A tuned order as the files that put it into Slurm."""
