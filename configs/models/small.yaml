# Trains on a laptop.
size: small
