description: Simulated. Left against right hand.
dataset: simulated-motor
select: {subject: 5..24}
filter: {low: 1, high: 45}
windows: {seconds: 3, offset: 0.5}
classes:
  left: {event: left}
  right: {event: right}
protocols:
  sound: {train: 5..14, validation: 15..16, test: 17..24}
finetuning: {pooling: mean}
