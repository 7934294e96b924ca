description: Relaxing against arithmetic under stress, from 25 s of each.
caveat: The laptop recipe was developed on these people, so BrainPro's rows are optimistic.
dataset: sam40
filter: {low: 0.5, high: 45}
windows: {seconds: 4}
classes:
  relax: {task: relax}
  arithmetic: {task: arithmetic}
protocols:
  sound: {folds: 5}
