"""A dataset's `download`: where its files are, and what lists them."""

from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, model_validator

from brainpro.config.base import AnyCase, OneOrMore, Settings
from brainpro.config.paths import ending_of

Host = Literal["sha256sums", "figshare", "osf", "zenodo", "dataverse", "s3"]


def _no_way_up(url: str) -> str:
    if ".." in unquote(url).split("/"):  # it names the download folder too
        raise ValueError("write the address without ..")
    return url


Url = Annotated[str, Field(pattern=r"^https?://[^/]+"), AfterValidator(_no_way_up)]


class Download(Settings):
    url: Url
    also_at: OneOrMore[Url] = Field(default=[])
    # In configs/checksums. With none of the next three, it lists the files too.
    checksums: str | None = None
    listed_by: AnyCase[Host] | None = None
    names: OneOrMore[str] = Field(default=[])
    save_as: str | None = None
    archives: str | None = None

    @model_validator(mode="after")
    def _lists_its_files(self) -> Self:
        ways = sum(map(bool, (self.listed_by, self.names, self.save_as)))
        if ways > 1 or not (ways or self.checksums):
            raise ValueError("list the files by one of checksums, listed_by, names and save_as")
        if self.archives and ending_of(self.archives) != ".zip":
            raise ValueError("archives: give a pattern that ends in .zip")
        return self
