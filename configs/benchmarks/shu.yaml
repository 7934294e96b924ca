description: Imagined left against right hand, from 4 s trials.
dataset: shu
filter: null # the publisher has filtered it
windows: {seconds: 4}
keep_faults: true
classes:
  left-hand: {event: 1}
  right-hand: {event: 2}
mirrored: [left-hand, right-hand]
protocols:
  sound: &by-id
    train: 1..15
    validation: 16..20
    test: 21..25
    expect:
      windows: 11988
      train: 7210
      validation: 2431
      test: 2347
      unconfirmed: [train, validation, test]
  reference:
    <<: *by-id
    quoted:
      BrainPro: {balanced_accuracy: 0.6319, auroc: 0.7105}
      CodeBrain: {balanced_accuracy: 0.6205}
      CBraMod: {balanced_accuracy: 0.6108}
      LaBraM: {balanced_accuracy: 0.6175}
finetuning: {branches: [motor]} # the paper's
recipes:
  paper: {learning_rate: 1e-4, hidden_factor: 1, pooling: avg}
