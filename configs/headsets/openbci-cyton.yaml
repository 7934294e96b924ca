description: an OpenBCI Cyton
says: '%OpenBCI|EXG Channel 0|obci_eeg'
sfreq: 250
unit: uV
electrodes: [Fp1, Fp2, C3, C4, P7, P8, O1, O2] # the Ultracortex's default, as BrainFlow lists it
eeg: 'EXG Channel \d+'
# The GUI before version 5 has up to 14 columns, and BrainFlow 24.
without_header: {widths: [12, 13, 14, 23, 24, 25], counter: 1, first_eeg: 2}
