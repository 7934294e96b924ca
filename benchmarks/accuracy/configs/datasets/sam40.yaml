description: SAM 40. Induced stress in 40 people, as the publisher's filtered MAT files.
citation: Ghosh et al. 2022, doi 10.6084/m9.figshare.14562090
folder: sam40
files: "{task}_sub_{subject}_trial{trial}.mat"
process: affective
mains: null
sfreq: 128
unit: uV # not stated by the publisher
channels: [Cz, Fz, Fp1, F7, F3, FC1, C3, FC5, FT9, T7, CP5, CP1, P3, P7, PO9, O1, Pz, Oz, O2, PO10,
  P8, P4, CP2, CP6, T8, FT10, FC6, C4, FC2, F4, F8, Fp2]
