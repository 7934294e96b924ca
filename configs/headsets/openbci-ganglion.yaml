extends: openbci-cyton
description: an OpenBCI Ganglion
sfreq: 200
electrodes: 4 # they have no default places
without_header: {widths: [9, 10, 15, 16]}
