description: an Emotiv EPOC
says: 'EEG\.Counter|headset type:|COUNTER,INTERPOLATED,|EmotivDataStream'
sfreq: [128, 256]
unit: uV
electrodes: [AF3, F7, F3, FC5, T7, P7, O1, O2, P8, T8, FC6, F4, F8, AF4]
eeg: '(?:EEG\.)?((?:Fp|AF|F[CT]?|CP?|TP?|PO?|O)(?:\d+|z))' # any electrode, as a Flex has
markers: 'MarkerValueInt'
lost_if_set: '(EEG\.)?Interpolated'
