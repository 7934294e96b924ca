description: SPIS Resting State. 10 people with eyes closed (C) and open (O), 64 channels.
citation: https://github.com/mastaneht/SPIS-Resting-State-Dataset
licence: GPL-3.0
gigabytes: 0.4 # estimated
hours: 0.83
expect: {each: {subject: 2..11, eyes: [C, O]}}
download:
  url: https://raw.githubusercontent.com/mastaneht/SPIS-Resting-State-Dataset/HEAD/
  names: Pre-SART EEG/S{subject:02}_restingPre_E{eyes}.mat
files: "**/S{subject:d}_restingPre_E{eyes:C|O}.mat"
process: other
mains: 50
key: dataRest
sfreq: 256 # recorded at 2,048
unit: uV # unsure, hence the next line
plausible_uv: [2, 80]
channels: [Fp1, AF7, AF3, F1, F3, F5, F7, FT7, FC5, FC3, FC1, C1, C3, C5, T7, TP7, CP5, CP3, CP1,
  P1, P3, P5, P7, P9, PO7, PO3, O1, Iz, Oz, POz, Pz, CPz, Fpz, Fp2, AF8, AF4, AFz, Fz, F2, F4, F6,
  F8, FT8, FC6, FC4, FC2, FCz, Cz, C2, C4, C6, T8, TP8, CP6, CP4, CP2, P2, P4, P6, P8, P10, PO8,
  PO4, O2, EOG1, EOG2, EOG3, null]
