"""Licence ids as the Hub spells them. It refuses a card with any other."""

import difflib
import re
from typing import Annotated

from pydantic import AfterValidator

HUB_LICENSES = frozenset(
    """apache-2.0 mit openrail bigscience-openrail-m creativeml-openrail-m openrail++ afl-3.0 artistic-2.0
    bsl-1.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear c-uda cc cc0-1.0 cc-by-2.0 cc-by-2.5 cc-by-3.0
    cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nd-4.0 cc-by-nc-nd-3.0
    cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cdla-sharing-1.0 cdla-permissive-1.0
    cdla-permissive-2.0 wtfpl ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 agpl-3.0 gfdl gpl gpl-2.0
    gpl-3.0 lgpl lgpl-2.1 lgpl-3.0 isc ms-pl mpl-2.0 odc-by odbl osl-3.0 postgresql ofl-1.1 ncsa unlicense
    zlib pddl lgpl-lr unknown other""".split()  # noqa: SIM905
)
PUBLIC_DOMAIN = "public-domain"  # not a Hub id: a card gives it as `other`, with this as its name
_KNOWN = sorted({*HUB_LICENSES, PUBLIC_DOMAIN})
_CC_LINK = re.compile(r"(?:https?://)?(?:www\.)?creativecommons\.org/\w+/([a-z-]+)/(\d\.\d)(?:/.*)?")


def license_id(text: str) -> str:
    """The id for a licence as people type it, such as `CC BY 4.0` or its address."""
    spelled = re.sub(r"[\s_]+", "-", text.strip().lower())
    if link := _CC_LINK.fullmatch(spelled):
        spelled = f"cc-{link[1]}-{link[2]}".replace("cc-zero", "cc0").replace("cc-mark-1.0", PUBLIC_DOMAIN)
    spelled = {"cc0": "cc0-1.0"}.get(spelled, spelled)
    if spelled in _KNOWN:
        return spelled
    close = difflib.get_close_matches(spelled, _KNOWN, 1)
    raise ValueError(
        f"{text!r} is not a licence id of the Hub{f'; did you mean {close[0]}?' if close else '.'} "
        "Use `other` for a licence that it does not list, or `unknown` if you do not know"
    )


License = Annotated[str, AfterValidator(license_id)]
