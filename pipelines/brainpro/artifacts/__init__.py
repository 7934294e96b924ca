"""The cache of stored results, each named by a fingerprint of all that went into it."""

from brainpro.artifacts.workspace import (
    CARD,
    FORMAT_VERSION,
    MANIFEST,
    VERIFIED,
    Artifact,
    BuildSpec,
    Log,
    NotBuiltError,
    Summary,
    Workspace,
    describe_file,
    fingerprint,
    name_of,
    require_readable,
    write_atomically,
    write_together,
)

__all__ = [
    "CARD",
    "FORMAT_VERSION",
    "MANIFEST",
    "VERIFIED",
    "Artifact",
    "BuildSpec",
    "Log",
    "NotBuiltError",
    "Summary",
    "Workspace",
    "describe_file",
    "fingerprint",
    "name_of",
    "require_readable",
    "write_atomically",
    "write_together",
]
