"""The stages of the `pretrain` job, from windows to a pretrained model."""
