"""The front end as fused CPU kernels with a backward pass of their own."""

from brainpro_core.kernels.cpu.function import can_fuse, fused_front_end

__all__ = ["can_fuse", "fused_front_end"]
