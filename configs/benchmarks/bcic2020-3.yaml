description: Five imagined phrases.
caveat: Each cue is followed by four trials, which may lie in different splits.
dataset: bcic2020-3
filter: null
windows: {seconds: 3, offset: 0.105} # the last 768 of a trial's 795 samples
keep_faults: true
classes:
  hello: {event: 1}
  help-me: {event: 2}
  stop: {event: 3}
  thank-you: {event: 4}
  yes: {event: 5}
protocols:
  sound: # the competition's split
    within_subject: true
    train: {set: Training}
    validation: {set: Validation}
    test: {set: Test}
    expect: {train: 4500, validation: 750, test: 750, windows: 6000}
  reference:
    changes:
      select: {set: [Training, Validation]}
      windows: {seconds: 3.1, offset: 0} # the whole trial, at its true rate
    within_subject: true
    train: {set: Training}
    validation_share: 0.1
    validation_seed: 42
    test: {set: Validation}
    expect: {train: 4050, validation: 450, test: 750, windows: 5250}
    quoted:
      BrainPro: {balanced_accuracy: 0.5253, kappa: 0.4067, f1_weighted: 0.5244}
      CodeBrain: {balanced_accuracy: 0.5124}
      CBraMod: {balanced_accuracy: 0.5061}
      LaBraM: {balanced_accuracy: 0.4880}
finetuning: {branches: [other]} # the paper's
recipes:
  paper: {learning_rate: 3e-4, hidden_factor: 1, pooling: mean, weight_decay: 0.1}
