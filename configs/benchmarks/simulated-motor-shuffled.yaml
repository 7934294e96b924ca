extends: simulated-motor
description: Simulated. A control with each person's labels shuffled, which must score at chance.
shuffle_labels: true
