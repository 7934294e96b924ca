description: Four imagined movements, from the 4 s after each cue.
dataset: bci-iv-2a
filter: {low: 0.1, high: 70, notch: false} # recorded with a notch
average_reference: true
windows: {seconds: 4, offset: 2}
keep_faults: true
classes:
  left-hand: {event: 1}
  right-hand: {event: 2}
  feet: {event: 3}
  tongue: {event: 4}
mirrored: [left-hand, right-hand]
protocols:
  sound:
    folds: 9
    expect: {windows: 5184, subjects: 9}
  reference: # skips three cells of each file, of which two in A04T are task runs
    train: {subject: 1..5, part: 4..9}
    validation: {subject: 6, part: 4..9}
    test: {subject: 7..9, part: 4..9}
    expect: {train: 2784, validation: 576, test: 1728, windows: 5088}
    quoted:
      BrainPro: {balanced_accuracy: 0.5674, kappa: 0.4232, f1_weighted: 0.5653}
      CodeBrain: {balanced_accuracy: 0.5024}
      CBraMod: {balanced_accuracy: 0.5148}
      LaBraM: {balanced_accuracy: 0.5255}
finetuning: {branches: [motor]} # the paper's
recipes:
  paper: {learning_rate: 1e-3, hidden_factor: 1, pooling: avg, dropout: 0.2}
