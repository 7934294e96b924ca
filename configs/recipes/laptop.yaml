description: Minutes of training on a CPU, for the small model and hours of EEG.
preprocessing: {windows: {seconds: 1}}
pretraining:
  epochs: 10
  warmup_epochs: 0.5
  batch_size: 16
  learning_rate: 3e-3
  electrodes: 20
  standardise: true
  zero_output: true
  objective: spectra
finetuning:
  epochs: 12
  warmup_epochs: 1
  batch_size: 32
  learning_rate: 2e-3
  seeds: [0]
  pooling: mean
  keep_positions: true
  keep_last: true
  balance_classes: true
  crop_seconds: 2
  blend: 0.5
  gain_jitter: 0.15
  mirror: true
  spectral: true
# Crops and a mean over time would hide how long after the event something happens.
at_events: {crop_seconds: null, pooling: avg, epochs: 24, warmup_epochs: 2}
