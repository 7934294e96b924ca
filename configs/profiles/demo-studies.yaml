extends: demo
description: Every study on simulated people, with the laptop recipe cut short.
recipe: laptop
preprocessing: {windows: {seconds: 1}}
pretraining: {epochs: 2, batch_size: 32}
benchmarks: [simulated-motor]
finetuning: {epochs: 2, crop_seconds: 1}
compact: {epochs: 4, crop_seconds: 1}
networks:
  eegnet: {finetuning: {epochs: 10}}
studies:
  ablations: all
  branches: [[shared], [motor, affective]]
  linear_probe: true
  dropped_electrodes: [0.5]
  calibration: [4]
  training_people: [3]
