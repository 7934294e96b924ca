description: a Muse
says: '^timestamps,TP9,AF7,AF8,TP10\b|RAW_TP9|^Muse' # muse-lsl, Mind Monitor, and a stream
sfreq: [256, 220, 500] # the last two on the model of 2014
unit: uV
electrodes: [TP9, AF7, AF8, TP10]
eeg: '(?:RAW_)?(TP9|AF7|AF8|TP10)'
markers: Elements
without_header: {widths: [7, 8], counter: 1, first_eeg: 2} # BrainFlow
