description: The paper's public corpora, nine benchmarks and recipes. Its private data is not here.
model: base
corpus: [seed, seed-iv, seed-fra, seed-ger, emobrain, grasp-and-lift, eegmmidb, openbmi, high-gamma,
  trujillo-2017, trujillo-2020, tuep, tusz, tusl, siena, bi2015a, spis]
benchmarks:
  faced: &both {protocols: [sound, reference]}
  seed-v: *both
  seed-vii: *both
  bci-iv-2a: *both
  shu: *both
  mental-arithmetic: *both
  mumtaz2016: *both
  bcic2020-3: *both
  atten: *both
