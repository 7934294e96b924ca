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
# Five A800s with 32 windows each. Add partition, account and setup in a profile that extends this.
launcher: {kind: slurm, nodes: 1, gpus: 5, windows_per_pass: 32, cpus: 4, memory_gb: 16, time: 24h,
  finetuning_time: 4h}
