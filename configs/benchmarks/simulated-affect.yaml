extends: simulated-motor
description: Simulated. Negative against positive feeling.
dataset: simulated-affect
classes:
  negative: {event: negative}
  positive: {event: positive}
