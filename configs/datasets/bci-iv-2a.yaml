description: BCI Competition IV 2a. 9 people imagine four movements on two days. The MAT release.
citation: Tangermann et al. 2012, doi 10.3389/fnins.2012.00055
licence: CC BY-ND 4.0
gigabytes: 0.7
expect: {each: {subject: 1..9, session: [T, E]}}
download:
  url: https://lampx.tugraz.at/~bci/database/001-2014/
  also_at: https://bnci-horizon-2020.eu/database/data-sets/001-2014/
  names: A{subject:02}{session}.mat
files: "**/A{subject:02}{session:T|E}.mat"
process: motor
mains: 50
reader: bnci
unit: uV
channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz,
  P2, POz, EOG1, EOG2, EOG3]
