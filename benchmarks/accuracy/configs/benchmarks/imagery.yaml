extends: physionet-mi
caveat: Development data. The cue appears on the side of its class, so a model may read the eyes or
  the visual response, and not the imagery.
only: {subject: 61..100}
filter: null
detrend: true
protocols:
  sound: {folds: 5}
