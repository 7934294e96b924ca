"""The files that Dagster's own commands look for in a project."""

from pathlib import Path

PROJECT_FILES = Path(__file__).parent
