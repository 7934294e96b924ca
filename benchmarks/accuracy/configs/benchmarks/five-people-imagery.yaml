extends: physionet-mi
caveat: The laptop recipe was developed on these people too. The cue appears on the side of its
  class, so a model may read the eyes or the visual response, and not the imagery.
only: {subject: 1..5}
filter: {low: 0.5, high: 45}
protocols:
  sound: {folds: 5}
finetuning: {branches: [other]} # this corpus does not train the motor branch
