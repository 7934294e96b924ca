description: SEED. 15 people watch emotional films on three days. Raw or preprocessed.
citation: Zheng and Lu 2015
licence: academic use
access: agreement
apply: Apply at https://bcmi.sjtu.edu.cn/home/seed/ and sign the agreement.
expect: {each: {subject: 1..15}, recordings: 45}
files:
  - "**/SEED_RAW_EEG/{subject:d}_{session:01}.cnt"
  - "{subject:d}_{session:01}.cnt"
  - "**/Preprocessed_EEG/{subject:d}_{date:08}.mat"
  - "{subject:d}_{date:08}.mat"
alternative_layouts: true
process: affective
mains: 50
sample_bits: 32
overrides:
  - paths: "*.mat"
    key: "*_eeg*" # a variable for each film, after the person's initials
    sfreq: 200
    unit: uV
    channels: [FP1, FPZ, FP2, AF3, AF4, F7, F5, F3, F1, FZ, F2, F4, F6, F8, FT7, FC5, FC3, FC1, FCZ,
      FC2, FC4, FC6, FT8, T7, C5, C3, C1, CZ, C2, C4, C6, T8, TP7, CP5, CP3, CP1, CPZ, CP2, CP4,
      CP6, TP8, P7, P5, P3, P1, PZ, P2, P4, P6, P8, PO7, PO5, PO3, POZ, PO4, PO6, PO8, CB1, O1, OZ,
      O2, CB2]
