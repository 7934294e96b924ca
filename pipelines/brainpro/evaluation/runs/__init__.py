"""Runs, each of one model on one fold with one seed. Start reading at `train.train_and_test`."""
