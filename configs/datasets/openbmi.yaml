description: OpenBMI's motor imagery. 54 people on two days, 62 channels.
citation: Lee et al. 2019, doi 10.5524/100542
licence: GPL-3.0, by MOABB
gigabytes: 65
hours: 91.5
expect: {each: {subject: 1..54, session: 1..2}}
download:
  url: https://s3.ap-northeast-1.wasabisys.com/gigadb-datasets/live/pub/10.5524/100001_101000/100542/
  names: session{session}/s{subject}/sess{session:02}_subj{subject:02}_EEG_MI.mat
files: "**/sess{session:d}_subj{subject:d}_EEG_MI.mat"
process: motor
mains: 60
key: EEG_MI_*.x # train and test
channels_key: EEG_MI_*.chan
sfreq_key: EEG_MI_*.fs
unit: uV
axes: [time, channel]
