"""YAML configuration, checked by strict models and resolved into a `Plan`."""

from brainpro.config.plan import Plan, load_plan

__all__ = ["Plan", "load_plan"]
