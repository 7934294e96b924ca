"""Listing a publisher's files, and fetching them or their copies in a mirror."""

from brainpro.datasets.downloads.listing import Remote
from brainpro.datasets.downloads.transfer import fetch

__all__ = ["Remote", "fetch"]
