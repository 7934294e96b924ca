"""Every relative link, anchor and picture in the Markdown files resolves."""

import re

import pytest
from markdown_it import MarkdownIt

from support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


def html_of(page):
    return MarkdownIt().enable("table").render(page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", html_of(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links_of(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r'(?:href|src)="(?!https?:)(.*?)"', html_of(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert not broken


def test_readme_links_to_every_page():
    readme = REPOSITORY / "README.md"
    assert {*PAGES} - {file for file, _ in links_of(readme)} == {readme}
