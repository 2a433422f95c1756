"""Lists of hashes in the form that `sha256sum` writes."""

import re

NAME = "SHA256SUMS"


def sum_lines(data: bytes) -> list[tuple[str, str] | None]:
    """Each line's name and SHA-256 as they are written, or None where it has another form."""
    found = (re.fullmatch(rb"([0-9a-fA-F]{64}) [ *]?(.+)", line) for line in data.splitlines())
    return [(match[2].decode(errors="replace"), match[1].decode()) if match else None for match in found]


def parse_sums(data: bytes) -> dict[str, str]:
    """File name -> SHA-256. A line of any other form is passed over."""
    lines = filter(None, sum_lines(data.removeprefix(b"\xef\xbb\xbf")))
    return {name.removeprefix("./"): digest.lower() for name, digest in lines}
