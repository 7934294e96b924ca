extends: tuep
description: The TUH EEG Slowing Corpus, 2.0.1.
gigabytes: 1.1 # estimated
hours: 20.59
expect: {recordings: 112, subjects: 38}
