description: Every corpus and benchmark that downloads without an account, for one GPU.
model: base
corpus: [ds002721, ds002722, ds002724, eegmmidb, openbmi, high-gamma, trujillo-2017, trujillo-2020,
  siena, bi2015a, spis]
benchmarks:
  bci-iv-2a: &both {protocols: [sound, reference]}
  shu: *both
  mental-arithmetic: *both
  mumtaz2016: *both
  bcic2020-3: *both
  atten: *both
  physionet-mi:
