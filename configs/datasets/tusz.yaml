extends: tuep
description: The TUH EEG Seizure Corpus, 2.0.3.
gigabytes: 63 # estimated
hours: 1138.53
expect: {recordings: 7361, subjects: 675}
