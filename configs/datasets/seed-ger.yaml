extends: seed
description: SEED-GER. 8 German people watch emotional films.
citation: BCMI lab, Shanghai Jiao Tong University
expect: {subjects: 8}
files:
  - "**/German/01-EEG-raw/{subject:d}_{session:01}.cnt"
  - "01-EEG-raw/{subject:d}_{session:01}.cnt"
  - "{subject:d}_{session:01}.cnt"
