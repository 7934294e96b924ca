description: The paper's encoder with each pretraining objective, and with none.
model: small
corpus:
  eegmmidb: {select: {subject: 1..60, run: [4, 8, 12]}}
pretraining: {epochs: 3, objective: spectra}
benchmarks:
  arithmetic-3-folds: &few {studies: {training_people: [6]}}
  imagery-3-folds: *few
  adhd-3-folds:
# Six people get as many steps as all do.
finetuning: {branches: [motor], spectral: false, epochs: auto, auto_steps: [400, 400]}
rows: [brainpro, brainpro-scratch]
studies: {ablations: [signal-objective]}
decoders: false
