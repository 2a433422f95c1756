"""The card's Markdown as HTML. Markup stays text, and images become links, so the page fetches nothing."""

from typing import NamedTuple

_OPENING_CHARACTERS = 600


class Prose(NamedTuple):
    opening: str
    rest: str


def to_html(markdown: str) -> Prose:
    """Split between two blocks, once the opening has said enough."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default").disable("image")
    tokens, length, split = parser.parse(markdown), 0, None
    for index, token in enumerate(tokens):
        if split is None and token.level == 0 and token.nesting >= 0 and length >= _OPENING_CHARACTERS:
            split = index
        length += len(token.content)
        if token.type in ("heading_open", "heading_close"):  # below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        for link in (child for child in token.children or () if child.type == "link_open"):
            target = str(link.attrs["href"])
            if not (target.startswith("/") or ":" in target.partition("/")[0]):  # so, beside the card
                link.attrs["href"] = f"../{'README.md' * target.startswith('#')}{target}"
    parts = (tokens, []) if split is None else (tokens[:split], tokens[split:])
    return Prose(*(parser.renderer.render(part, parser.options, {}) for part in parts))
