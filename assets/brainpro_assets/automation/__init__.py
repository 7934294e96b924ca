"""The sensor that prepares new data, and the schedule that retrains on it."""
