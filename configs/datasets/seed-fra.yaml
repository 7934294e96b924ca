extends: seed
description: SEED-FRA. 8 French people watch emotional films.
citation: BCMI lab, Shanghai Jiao Tong University
expect: {subjects: 8}
files:
  - "**/French/01-EEG-raw/{subject}_{session}.cnt"
  - "01-EEG-raw/{subject}_{session}.cnt"
  - "{subject}_{session}.cnt"
