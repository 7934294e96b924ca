description: Nine emotions, from three 10 s windows of each clip.
caveat: All splits saw the same 28 clips, so recognising a clip is enough to score.
dataset: faced
filter: null # the publisher has filtered it
windows: {seconds: 10, per_event: 3}
keep_faults: true
classes:
  anger: {event: anger}
  disgust: {event: disgust}
  fear: {event: fear}
  sadness: {event: sadness}
  neutral: {event: neutral}
  amusement: {event: amusement}
  inspiration: {event: inspiration}
  joy: {event: joy}
  tenderness: {event: tenderness}
protocols:
  sound: &by-id
    train: 0..79
    validation: 80..99
    test: 100..122
    expect: {train: 6720, validation: 1680, test: 1932, windows: 10332}
  reference:
    <<: *by-id
    quoted:
      BrainPro: {balanced_accuracy: 0.5937, kappa: 0.5418, f1_weighted: 0.6023}
      CodeBrain: {balanced_accuracy: 0.5801}
      CBraMod: {balanced_accuracy: 0.5669}
      LaBraM: {balanced_accuracy: 0.5224}
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 5e-4, hidden_factor: 8, pooling: all}
