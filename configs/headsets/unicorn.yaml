description: a Unicorn Hybrid Black
says: 'EEG ?8,(Accelerometer X|ACC X|Gyroscope X|GYR X|Battery Level|Counter|CNT)|^UN-\d{4}|Unicorn'
sfreq: 250
unit: uV
electrodes: [Fz, C3, Cz, C4, Pz, PO7, Oz, PO8]
eeg: 'EEG ?\d'
lost_unless_set: 'Validation Indicator|VALID'
# Unicorn Recorder has 17 columns, or 18 with a trigger, and BrainFlow 19.
without_header: {widths: [17, 18, 19], counter: 16, first_eeg: 1, ends_in_marker: 18}
