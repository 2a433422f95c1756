"""Servers quote secrets in what they send back. This takes them out before it is shown or stored."""

import re

_SECRETS = re.compile(r"(?<=Bearer )[^'\"]+|(?<=://)[^/\s]+(?=@)|(?<=\w\?)[^\s'\"]+|\bhf_\w{20,}")
NO_KEY = "none"  # local servers mostly take no key, but the SDKs want one
_SHORTEST_KEY = 8


def without_key(text: str, key: str) -> str:
    """Remove the API key from a reply. A short key is a placeholder that may be a word, so it stays."""
    return text.replace(key, "<key>") if len(key) >= _SHORTEST_KEY else text


def redact(text: str, key: str = NO_KEY) -> str:
    """Remove tokens, passwords in URLs, and queries (which may be signatures) from a message."""
    if key != NO_KEY:
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "<key>", without_key(text, key))
    return _SECRETS.sub("***", text)
