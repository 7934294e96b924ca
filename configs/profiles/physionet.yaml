description: Real EEG on a laptop. Pretrains on motor imagery and tests on Mental Arithmetic.
model: small
recipe: laptop
corpus:
  eegmmidb:
    select:
      - {subject: 1..5, run: [3, 4, 7, 8, 11, 12]}
      - {subject: 1..3, run: 1}
preprocessing: {held_out: 0.1}
benchmarks:
  mental-arithmetic:
    protocols: [sound, reference]
    finetuning: {branches: [other]} # the paper's is affective, which this corpus does not train
