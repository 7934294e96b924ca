extends: stress
protocols:
  sound: {folds: 3}
