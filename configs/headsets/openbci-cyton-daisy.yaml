extends: openbci-cyton
description: an OpenBCI Cyton with Daisy
sfreq: 125
electrodes: [Fp1, Fp2, C3, C4, P7, P8, O1, O2, F7, F8, F3, F4, T7, T8, P3, P4]
without_header: {widths: [20, 21, 22, 31, 32, 33]}
