# A third of the electrodes and half of each trial, or the paper's encoder would take hours.
extends: imagery
description: Imagined left against right fist, from 19 electrodes and the 2 s after each cue.
dataset: eegmmidb-19
windows: {seconds: 2}
protocols:
  sound: {folds: 3}
