"""What changes while `helm-run` carries out a run."""
