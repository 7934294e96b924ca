description: The default decoder and every baseline, on four real tasks.
benchmarks: [arithmetic, imagery, adhd, stress]
finetuning: {seeds: [0, 1, 2]}
rows: [compact, eegnet, shallow, filterbank, riemann, bandpower, chance]
studies: {dropped_electrodes: [0.4]}
decoders: false
