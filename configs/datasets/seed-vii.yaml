extends: seed
description: SEED-VII. 20 people watch 20 films of seven emotions on each of four days.
citation: BCMI lab, Shanghai Jiao Tong University
gigabytes: 75 # at least, for the raw files
expect: {each: {subject: 1..20, session: 1..4}}
files:
  - "**/{subject}_{date}_{session}.cnt" # not in SEED-V's order
  - "**/EEG_preprocessed/{subject}.mat"
  - "**/Preprocessed_EEG/{subject}.mat" # as the paper's authors converted it
  - "{subject}.mat"
companions:
  - "**/{subject}_{date}_{session}_trigger_info.csv"
  - "**/emotion_label_and_stimuli_order.xlsx"
one_file_per: [subject, session]
reader: seed-vii
