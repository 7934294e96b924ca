description: The TUH EEG Epilepsy Corpus, 2.0.1.
citation: Temple University Hospital EEG corpus
licence: by agreement
access: agreement
apply: Register and sign at https://isip.piconepress.com/projects/nedc/html/tuh_eeg/, then rsync it.
gigabytes: 33 # estimated
hours: 591.22
expect: {recordings: 2298, subjects: 200}
files: "**/{subject}_s{session:d}_t{token:d}.edf"
process: other
mains: 60
