description: Children with ADHD against others, from the first minute of each.
caveat: Development data.
dataset: adhd
filter: null
detrend: true
windows: {seconds: 4, max_per_recording: 15} # a recording's length depends on its class
classes:
  control: {group: control}
  adhd: {group: adhd}
