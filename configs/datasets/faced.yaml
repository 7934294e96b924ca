description: FACED. 123 people watch 28 clips of nine emotions. The publisher's processed files.
citation: Chen et al. 2023, doi 10.1038/s41597-023-02650-w
licence: unclear
access: account
apply: With a Synapse account, get Processed_data from https://www.synapse.org/Synapse:syn50614194.
gigabytes: 6.6 # estimated
expect: {each: {subject: 0..122}}
files: ["**/Processed_data/sub{subject:d}.pkl", "sub{subject:d}.pkl"]
process: affective
mains: 50
sfreq: 250
unit: uV
axes: [trial, channel, time]
# The order of the processed files. The first cohort's raw files have another, from row 17 on.
channels: [Fp1, Fp2, Fz, F3, F4, F7, F8, FC1, FC2, FC5, FC6, Cz, C3, C4, T7, T8, CP1, CP2, CP5, CP6,
  Pz, P3, P4, P7, P8, PO3, PO4, Oz, O1, O2, A2, A1]
labels: [anger, anger, anger, disgust, disgust, disgust, fear, fear, fear, sadness, sadness,
  sadness, neutral, neutral, neutral, neutral, amusement, amusement, amusement, inspiration,
  inspiration, inspiration, joy, joy, joy, tenderness, tenderness, tenderness]
