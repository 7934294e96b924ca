description: Rest against attention, from 4 s windows of 20 s periods.
caveat: Only attention windows hold stimuli and button presses.
dataset: atten
filter: {low: 0.5, high: 50, notch: false}
ica_eog: [HEOG, VEOG]
windows: {seconds: 4, offset: 2, per_event: 4} # without 2 s at either end
keep_faults: true
classes:
  rest: {event: rest}
  attention: {event: attention}
protocols:
  sound:
    folds: 5
    expect: {windows: 3744, subjects: 26}
  reference:
    changes: {windows: {offset: 0, per_event: 5}}
    train: 1..20
    validation: 21..23
    test: 24..26
    expect: {train: 3600, validation: 540, test: 540, windows: 4680}
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 1e-3, hidden_factor: 4, pooling: avg, stop_after: 30}
