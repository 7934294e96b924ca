extends: tuep
description: The TUH EEG Seizure Corpus, 2.0.3.
gigabytes: 63 # estimated
expect: {recordings: 7361, subjects: 675}
