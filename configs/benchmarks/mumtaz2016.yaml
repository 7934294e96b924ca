description: Healthy against depressed, from 4 s windows at rest.
caveat: >-
  The recording set-up tracks the class: 46 of 57 healthy files have 22 signals, against 4 of 62
  depressed ones. H S30 is a copy of H S27, and MDD S34 of MDD S33.
dataset: mumtaz2016
filter: {low: 0.3, high: 75}
windows: {seconds: 4}
keep_faults: true
classes:
  healthy: {group: H}
  depressed: {group: MDD}
protocols:
  sound:
    folds: 5
    stratify: false # the numbers repeat across the groups, so each fold has both
    expect: {windows: 8562, recordings: 115, subjects: 61}
  reference: # the ids in text order
    changes: {keep_copies: true}
    caveat: The copies are kept, so one person is in training and validation, and one is tested twice.
    train: [{group: H, number: [1, 2, 10..27]}, {group: MDD, number: [1, 2, 10..28]}]
    validation: [{group: H, number: [3, 28..30]}, {group: MDD, number: [3, 29..32]}]
    test: [{group: H, number: 4..9}, {group: MDD, number: [4..9, 33, 34]}]
    expect: {train: 5745, validation: 1304, test: 1811, windows: 8860, recordings: 119}
    quoted:
      BrainPro: {balanced_accuracy: 0.9161, auroc: 0.9803}
      CodeBrain: {balanced_accuracy: 0.9079}
      CBraMod: {balanced_accuracy: 0.8909}
      LaBraM: {balanced_accuracy: 0.8986}
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 1e-4, hidden_factor: 2, pooling: avg}
