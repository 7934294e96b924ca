"""What a report must be like in a narrow window."""

SMALLEST_PX = 11
# Of each figure, the size on the screen of each of its texts.
SIZES_IN_FIGURES = """() => [...document.images].map(image => {
    const source = atob(image.src.split(",")[1]);
    const width = Number(source.match(/viewBox="0 0 ([\\d.]+)/)[1]);
    const sizes = [...source.matchAll(/<text [^>]*?font[^>]*?([\\d.]+)px/g)];
    return sizes.map(size => size[1] * image.width / width);
})"""
OUT_OF_SIGHT = """() => [...document.querySelectorAll("td, th, img, p")]
    .filter(each => each.getBoundingClientRect().right > innerWidth)
    .map(each => each.outerHTML.slice(0, 100))"""


def require_readable_on_a_phone(page):
    assert page.evaluate(OUT_OF_SIGHT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert min(map(min, page.evaluate(SIZES_IN_FIGURES))) >= SMALLEST_PX
