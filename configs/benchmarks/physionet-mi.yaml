description: Imagined left against right fist, from the 4 s after each cue. Not in the paper.
dataset: eegmmidb
select: {run: [4, 8, 12]}
windows: {seconds: 4}
classes:
  left-fist: {event: T1}
  right-fist: {event: T2}
mirrored: [left-fist, right-fist]
protocols:
  sound:
    train: 1..70
    validation: 71..89
    test: 90..109
    expect: {recordings: 327, subjects: 109, unconfirmed: [recordings, subjects]}
keep_out_of_corpus: true
finetuning: {branches: [motor]}
