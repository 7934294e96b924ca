description: Simulated. Pleasant and unpleasant feeling on a 16-electrode cap.
simulate:
  subjects: 24
  tasks: [emotion]
  cap: biosemi16
  sfreq: 500
  format: brainvision
  seed: 2
files: sub-{subject}_task-{task}.vhdr
process: affective
mains: 50
