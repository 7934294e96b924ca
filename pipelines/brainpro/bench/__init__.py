"""What `brainpro bench` measures. `steps` needs only torch and NumPy."""
