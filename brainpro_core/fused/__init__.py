"""The front end as fused CPU kernels with a backward pass of their own."""

from brainpro_core.fused.function import FusedFrontEnd, can_fuse

__all__ = ["FusedFrontEnd", "can_fuse"]
