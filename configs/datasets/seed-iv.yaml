extends: seed
description: SEED-IV. 15 people watch films of four emotions on three days.
citation: Zheng et al. 2018
expect: {each: {subject: 1..15, session: 1..3}}
files:
  - "**/eeg_raw_data/{session:01}/{subject:d}_{date:08}.mat"
  - "{session:01}/{subject:d}_{date:08}.mat"
