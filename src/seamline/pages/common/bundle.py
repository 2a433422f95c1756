"""Reading a page's assets, and bundling them into one HTML file."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2

_COMMON = "common/"


def asset(package: str, name: str) -> str:
    """A file in the package's assets/, or a shared one if its name starts with `common/`.

    It is read as text, so that a checkout with other line endings gives the same page.
    """
    owner = str(__package__) if name.startswith(_COMMON) else package
    return (files(owner) / "assets" / name.removeprefix(_COMMON)).read_text("utf-8")


def templates(package: str) -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: asset(package, name)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def bundle(package: str, scripts: Sequence[str], styles: Sequence[str], setup: object, **values: Any) -> str:
    """Render the package's page.html.j2, which extends common/layout.html.j2.

    The scripts run in order and in one scope, where `setup` is a constant. No other script may run.
    """
    script = "\n".join(asset(package, name) for name in scripts)
    script = (
        f'"use strict";\nconst setup = JSON.parse(document.getElementById("setup").textContent);\n{script}'
    )
    return (
        templates(package)
        .get_template("page.html.j2")
        .render(
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            style="\n".join(asset(package, name) for name in styles),
            setup=setup,
            **values,
        )
    )
