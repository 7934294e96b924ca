extends: eegmmidb
description: EEG Motor Movement/Imagery, with the 19 electrodes of the 10-20 system.
channels: [null, null, null, null, null, null, null, null, C3, null, Cz, null, C4, null, null, null,
  null, null, null, null, null, Fp1, null, Fp2, null, null, null, null, null, F7, null, F3, null,
  Fz, null, F4, null, F8, null, null, T7, T8, null, null, null, null, P7, null, P3, null, Pz, null,
  P4, null, P8, null, null, null, null, null, O1, null, O2, null]
