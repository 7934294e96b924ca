"""The checks that windows and folds must pass before anything is trained on them."""
