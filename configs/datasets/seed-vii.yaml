extends: seed
description: SEED-VII. 20 people watch 20 films of seven emotions on each of four days.
citation: BCMI lab, Shanghai Jiao Tong University
apply: Apply at https://bcmi.sjtu.edu.cn/home/seed/. With EEG_raw, you need save_info too.
gigabytes: 75 # at least, for the raw files
expect: {each: {subject: 1..20, session: 1..4}}
files:
  - "**/{subject:d}_{date:08}_{session:01}.cnt" # not in SEED-V's order
  - "**/EEG_preprocessed/{subject:d}.mat"
  - "**/Preprocessed_EEG/{subject:d}.mat" # as the paper's authors converted it
  - "{subject:d}.mat"
companions:
  - "**/{subject}_{date}_{session}_trigger_info.csv"
  - "**/emotion_label_and_stimuli_order.xlsx"
one_file_per: [subject, session]
reader: seed-vii
