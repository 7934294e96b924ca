description: Relaxing against arithmetic under stress, from three trials of 25 s of each.
caveat: Development data.
dataset: sam40
filter: null
detrend: true
windows: {seconds: 4}
classes:
  relax: {task: relax}
  arithmetic: {task: arithmetic}
