description: Mental Arithmetic, after pretraining on the motor data and SAM 40.
extends: physionet
corpus:
  eegmmidb:
    select:
      - {subject: 1..5, run: [3, 4, 7, 8, 11, 12]}
      - {subject: 1..3, run: 1}
  sam40:
benchmarks:
  mental-arithmetic: {protocols: [sound, reference]}
