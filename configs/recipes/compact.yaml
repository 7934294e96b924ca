description: The compact decoder's recipe, which is the same for every task.
finetuning:
  epochs: auto
  warmup_epochs: 1
  batch_size: 32
  learning_rate: 4e-3
  seeds: [0]
  pooling: mean
  dropout: 0.3
  smooth_binary: true
  keep_last: true
  balance_classes: true
  crop_seconds: 2
  gain_jitter: 0.15
  drop_electrodes: 0.4
  mirror: true
  spectral: true
# Crops and a mean over time would hide how long after the event something happens.
at_events: {crop_seconds: null, pooling: bins}
