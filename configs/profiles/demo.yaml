description: Every stage on simulated people, offline, in a few minutes.
model: tiny
corpus:
  simulated-motor: {select: {subject: 1..4}}
  simulated-affect: {select: {subject: 1..4}}
  simulated-net:
preprocessing: {windows: {seconds: 2}}
pretraining: {epochs: 2, warmup_epochs: 0.2, batch_size: 5, learning_rate: 4e-3}
benchmarks: [simulated-motor, simulated-affect, simulated-motor-shuffled]
finetuning: {epochs: 5, batch_size: 16, learning_rate: 3e-3, seeds: [0]}
compact: {epochs: 8}
