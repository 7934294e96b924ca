extends: emotiv-epoc
description: an Emotiv Insight
sfreq: 128
electrodes: [AF3, T7, Pz, T8, AF4]
