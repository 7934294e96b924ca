description: Grasp-and-Lift. 12 people lift an object, in ten series each.
citation: Kaggle's Grasp-and-Lift EEG Detection
licence: the competition's rules
access: account
apply: Accept the rules at https://www.kaggle.com/c/grasp-and-lift-eeg-detection, and get train and test.
gigabytes: 1 # zipped
hours: 11.72
expect: {each: {subject: 1..12, series: 1..10}}
files: "**/subj{subject:d}_series{series:d}_data.csv"
process: motor
mains: 50
sfreq: 500
unit: uV
scale: 0.1 # unsure, hence the next line
plausible_uv: [3, 80]
