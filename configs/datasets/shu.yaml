description: SHU. 25 people imagine the left or right hand on five days. Version 1.
citation: Ma et al. 2022, doi 10.1038/s41597-022-01647-1
licence: CC BY 4.0
gigabytes: 1.4
expect: {each: {subject: 1..25, session: 1..5}}
download: # later versions are encrypted
  url: https://ndownloader.figshare.com/files/36324114
  save_as: mat.zip
  checksums: shu.md5
  archives: mat.zip
files:
  - "**/sub-{subject:d}_ses-{session:d}_task_motorimagery_eeg.mat"
  - "**/S{subject:d}/d{session:d}.mat" # as the paper's authors renamed them
alternative_layouts: true
process: motor
mains: 50
key: data
labels_key: labels
sfreq: 250
unit: uV
axes: [trial, channel, time]
channels: [Fp1, Fp2, Fz, F3, F4, F7, F8, FC1, FC2, FC5, FC6, Cz, C3, C4, T3, T4, A1, A2, CP1, CP2,
  CP5, CP6, Pz, P3, P4, T5, T6, PO3, PO4, Oz, O1, O2]
