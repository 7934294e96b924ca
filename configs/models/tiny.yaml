# For the demo and for tests.
size: tiny
