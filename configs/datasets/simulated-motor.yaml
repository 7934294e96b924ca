description: Simulated. Imagined hand movement on a 19-electrode clinical cap, with the old names.
simulate:
  subjects: 24
  tasks: [imagery]
  cap: colin27_1020
  electrodes: [Fp1, Fp2, F7, F3, Fz, F4, F8, T3, C3, Cz, C4, T4, T5, P3, Pz, P4, T6, O1, O2]
  sfreq: 250
  format: edf
  seed: 1
files: sub-{subject}_task-{task}.edf
process: motor
mains: 60
