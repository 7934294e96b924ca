extends: physionet-mi
caveat: The laptop recipe's spectral head was developed on these people, among others.
only: {subject: 1..5}
filter: {low: 0.5, high: 45}
protocols:
  sound: {folds: 5}
finetuning: {branches: [other]} # this corpus does not train the motor branch
