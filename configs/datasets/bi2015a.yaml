description: Brain Invaders 2015a, target against non-target. 43 people play three games.
citation: Korczowski et al. 2019, Zenodo record 3266930
licence: CC BY 4.0
gigabytes: 2
hours: 16
expect: {each: {subject: 1..43, session: 1..3}}
download:
  url: https://zenodo.org/api/records/3266930
  listed_by: zenodo
  archives: subject_{subject}_mat.zip
files: "**/subject_{subject:d}_session_{session:d}.mat"
process: other
mains: 50
key: DATA
sfreq: 512
unit: uV
# The time comes first, and two triggers last.
channels: [null, Fp1, Fp2, AFz, F7, F3, F4, F8, FC5, FC1, FC2, FC6, T7, C3, Cz, C4, T8, CP5, CP1,
  CP2, CP6, P7, P3, Pz, P4, P8, PO7, O1, Oz, O2, PO8, PO9, PO10, null, null]
