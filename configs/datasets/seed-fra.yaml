extends: seed
description: SEED-FRA. 8 French people watch emotional films.
citation: BCMI lab, Shanghai Jiao Tong University
expect: {subjects: 8}
files:
  - "**/French/01-EEG-raw/{subject:d}_{session:01}.cnt"
  - "01-EEG-raw/{subject:d}_{session:01}.cnt"
  - "{subject:d}_{session:01}.cnt"
