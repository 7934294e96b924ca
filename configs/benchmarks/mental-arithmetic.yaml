description: Rest against serial subtraction, from the first minute of each recording.
caveat: Rest always comes first, so slow drift can reveal the class.
dataset: eegmat
filter: {low: 0.5, high: 45, notch: false} # the publisher has removed the mains
windows: {seconds: 4, max_per_recording: 15}
classes:
  rest: {run: 1}
  arithmetic: {run: 2}
protocols:
  sound:
    folds: 6
    expect: {windows: 1080, subjects: 36}
  reference:
    train: 0..27
    validation: 28..31
    test: 32..35
    expect: {train: 840, validation: 120, test: 120, windows: 1080}
    quoted:
      BrainPro: {balanced_accuracy: 0.8083, auroc: 0.8512}
      CodeBrain: {balanced_accuracy: 0.7111}
      CBraMod: {balanced_accuracy: 0.7354}
      LaBraM: {balanced_accuracy: 0.6688}
finetuning: {branches: [affective]} # the paper's
recipes:
  paper: {learning_rate: 1e-4, pooling: mean}
