description: SAM 40, after pretraining on the motor data.
extends: physionet
benchmarks:
  sam40-arithmetic: {finetuning: {branches: [motor]}}
