extends: simulated-motor
description: Simulated. A control with the labels of each person's trials shuffled, which must score at chance.
shuffle_labels: true
