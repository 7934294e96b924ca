extends: physionet
description: The physionet profile with too little training to score, to check a set-up.
pretraining: {epochs: 1}
finetuning: {epochs: 1}
compact: {epochs: 1}
