description: The paper's studies on SAM 40, after pretraining on the motor data.
extends: stress
studies: {ablations: all, linear_probe: true, dropped_electrodes: [0.25, 0.5]}
