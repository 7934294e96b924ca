description: EEG Motor Movement/Imagery. 109 people, 64 channels; runs 1 and 2 are rest.
citation: Schalk et al. 2004, on PhysioNet
licence: ODC-By 1.0
gigabytes: 3.4
hours: 47.3
expect: {each: {subject: 1..109, run: 1..14}}
download:
  url: https://physionet.org/files/eegmmidb/1.0.0/
  also_at: https://physionet-open.s3.amazonaws.com/eegmmidb/1.0.0/
  checksums: eegmmidb.sha256
files: "**/S{subject}/S{subject}R{run}.edf"
process: motor
process_rules:
  - where: {run: [1, 2]}
    process: other
mains: 60
