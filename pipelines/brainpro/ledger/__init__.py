"""What was kept of each dataset, what was not, and why."""
