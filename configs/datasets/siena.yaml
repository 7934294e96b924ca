description: Siena Scalp EEG. 14 people with epilepsy, 29 channels.
citation: Siena Scalp EEG Database 1.0.0, on PhysioNet
licence: CC BY 4.0, unconfirmed
gigabytes: 20
hours: 30.47
expect: {recordings: 41, subjects: 14}
download:
  url: https://physionet.org/files/siena-scalp-eeg/1.0.0/
  also_at: https://physionet-open.s3.amazonaws.com/siena-scalp-eeg/1.0.0/
  listed_by: sha256sums
files: "**/PN{subject:d}/*-{run}.edf"
process: other
mains: 50
overrides:
  - where: {subject: 10} # reported bad
    channels: {EEG Fc1: null, EEG Fc2: null, EEG Fc5: null, EEG Fc6: null, EEG Cp1: null,
      EEG Cp2: null, EEG Cp5: null, EEG Cp6: null, EEG F9: null, EEG F10: null, EEG Pz: null}
