description: Real EEG on a laptop. Pretrains on motor imagery and tests on Mental Arithmetic.
model: small
corpus:
  eegmmidb:
    select:
      - {subject: 1..5, run: [3, 4, 7, 8, 11, 12]}
      - {subject: 1..3, run: 1}
preprocessing: {held_out: 0.1}
# About 1,000 steps.
pretraining: {epochs: 6, warmup_epochs: 0.5, batch_size: 2, learning_rate: 2e-3}
benchmarks:
  mental-arithmetic:
    protocols: [sound, reference]
    finetuning: {branches: [other]} # the paper's is affective, which this corpus does not train
finetuning: {epochs: 10, batch_size: 32, learning_rate: 1e-3, seeds: [0]}
