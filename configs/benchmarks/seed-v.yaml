description: Five emotions, from 1 s windows of each film.
dataset: seed-v
filter: {low: 0.3, high: 75}
windows: {seconds: 1, per_event: all}
keep_faults: true
classes:
  disgust: {event: disgust}
  fear: {event: fear}
  sad: {event: sad}
  neutral: {event: neutral}
  happy: {event: happy}
protocols:
  sound:
    train: 1..10
    validation: 11..13
    test: 14..16
    expect: {train: 73590, validation: 22077, test: 22077, windows: 117744}
    caveat: Whether these people also took part in other SEED sets is unknown.
  reference:
    changes: {filter: {notch: false}}
    within_subject: true
    train: {event_number: 1..5}
    validation: {event_number: 6..10}
    test: {event_number: 11..15}
    expect: {train: 34432, validation: 42960, test: 40352, windows: 117744}
    quoted:
      BrainPro: {balanced_accuracy: 0.4078, kappa: 0.2612, f1_weighted: 0.4115}
      CodeBrain: {balanced_accuracy: 0.4025}
      CBraMod: {balanced_accuracy: 0.3960}
      LaBraM: {balanced_accuracy: 0.3986}
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 3e-4, hidden_factor: 1, pooling: all}
