"""The front end as Triton kernels. Only the modules in here import Triton."""
