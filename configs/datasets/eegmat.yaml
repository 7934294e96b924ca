description: EEG During Mental Arithmetic Tasks. 36 people at rest (run 1) and subtracting (run 2).
citation: Zyma et al. 2019, on PhysioNet
licence: ODC-By 1.0
gigabytes: 0.18
expect: {each: {subject: 0..35, run: 1..2}}
download:
  url: https://physionet.org/files/eegmat/1.0.0/
  also_at: https://physionet-open.s3.amazonaws.com/eegmat/1.0.0/
  checksums: eegmat.sha256
files: "**/Subject{subject}_{run}.edf"
process: other
mains: 50
