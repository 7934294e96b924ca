extends: arithmetic
protocols:
  sound: {folds: 3}
