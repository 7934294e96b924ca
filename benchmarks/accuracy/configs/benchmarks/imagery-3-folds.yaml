extends: imagery
protocols:
  sound: {folds: 3}
