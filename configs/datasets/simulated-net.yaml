description: Simulated. Rest and imagery on a net whose electrodes E1 to E32 map by position only.
simulate:
  subjects: 3
  tasks: [rest, imagery]
  trials: 20
  cap: GSN-HydroCel-32
  sfreq: 128
  format: edf
  seed: 3
files: sub-{subject}_task-{task}.edf
cap: GSN-HydroCel-32
process: other
process_rules:
  - where: {task: imagery}
    process: motor
mains: 50
