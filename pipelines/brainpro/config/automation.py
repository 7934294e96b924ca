"""A profile's `automation`: how the sensor watches, and when the schedule retrains."""

from typing import Annotated
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from brainpro.config.base import Settings


class Automation(Settings):
    cron: str = "0 2 * * *"
    timezone: str = "UTC"
    look_seconds: Annotated[int, Field(ge=1)] = 30
    settle_seconds: Annotated[int, Field(ge=1)] = 60

    @field_validator("cron")
    @classmethod
    def _plain_line(cls, cron: str) -> str:
        return " ".join(cron.lower().split())

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone == "UTC":  # which spares reading the list
            return zone
        known = {each.lower(): each for each in available_timezones()}
        if (given := zone.strip().lower().replace(" ", "_")) not in known:
            raise ValueError(f"unknown time zone {zone!r}. Give a name such as Europe/Berlin")
        return known[given]
