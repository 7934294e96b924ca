description: Rest against serial subtraction, from the first minute of each recording.
dataset: eegmat
filter: {low: 0.5, high: 45, notch: false} # the publisher has removed the mains
windows: {seconds: 4, max_per_recording: 15}
classes:
  rest: {run: 1}
  arithmetic: {run: 2}
protocols:
  sound: {folds: 6}
  reference: {train: 0..27, validation: 28..31, test: 32..35}
finetuning: # the paper's
  branches: [affective]
  learning_rate: 1e-4
  pooling: mean
