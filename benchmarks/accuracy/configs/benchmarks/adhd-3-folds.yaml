extends: adhd
protocols:
  sound: {folds: 3}
