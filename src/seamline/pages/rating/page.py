"""The rating page: one file, the same whether it is served or exported."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

_ASSETS = files(__package__) / "assets"
# In the order that the page runs them.
_SCRIPTS = ("dom", "server", "pack", "saving", "players", "keys", "questions", "moving", "sign-in")


def render(setup: dict[str, Any]) -> bytes:
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    fills = {
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": (_ASSETS / "page.css").read_text("utf-8"),
        "script": script,
        "setup": json.dumps(setup).replace("<", "\\u003c"),
    }
    return (_ASSETS / "page.html").read_text("utf-8").format_map(fills).encode()
