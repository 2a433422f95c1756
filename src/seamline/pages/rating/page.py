"""The rating page: one file, the same whether it is served or exported."""

from typing import Any

from seamline.pages.common.bundle import bundle

# In the order that the page runs them.
_SCRIPTS = (
    *(f"common/{name}.js" for name in ("dom", "problems", "connection", "save-queue", "keys", "player")),
    *("study.js", "server.js", "pack.js", "saving.js", "listening.js", "shortcuts.js"),
    *("questions.js", "moving.js", "sign-in.js"),
)
_STYLES = ("common/base.css", "common/player.css", "page.css")


def render(setup: dict[str, Any]) -> str:
    return bundle(str(__package__), _SCRIPTS, _STYLES, setup)
