"""Languages as file names and containers spell them."""

import re
from functools import cache

# In English and in the language itself, as downloaders and subtitle sites write them.
_SPELLINGS = """
    ar arabic, bg bulgarian, bn bengali, ca catalan, cs czech čeština, da danish dansk, de german deutsch,
    el greek, en english, es spanish español espanol, fa persian farsi, fi finnish suomi,
    fr french français francais, he hebrew, hi hindi, hr croatian, hu hungarian magyar, id indonesian,
    it italian italiano, ja japanese 日本語 jp, ko korean 한국어, ms malay, nl dutch nederlands,
    no norwegian norsk nb nob, pl polish polski, pt portuguese português portugues, ro romanian,
    ru russian русский, sk slovak, sr serbian, sv swedish svenska, sw swahili, ta tamil, te telugu, th thai,
    tr turkish türkçe, uk ukrainian, ur urdu, vi vietnamese, zh chinese mandarin 中文 chs cht cmn,
    yue cantonese yue, fil filipino tagalog fil tl tgl, haw hawaiian haw"""
_NAMES = {name: code for code, *names in map(str.split, _SPELLINGS.split(",")) for name in names}


@cache
def language_code(tag: str) -> str | None:
    """`de` for de, de-AT, ger, deu and German. None for anything else, such as `und`.

    Nearly any three letters are some language's code, so only those with a two-letter equivalent count.
    """
    import langcodes

    primary = re.split(r"[-_ ]", tag.strip().casefold())[0]
    if primary in _NAMES:
        return _NAMES[primary]
    if not re.fullmatch("[a-z]{2,3}", primary) or not langcodes.tag_is_valid(primary):
        return None
    code = langcodes.Language.get(primary).language
    return code if code and len(code) == 2 else None


def same_language(tag: str, other: str) -> bool:
    return (language_code(tag) or tag.casefold()) == (language_code(other) or other.casefold())


def script_of(language: str) -> str | None:
    """The ISO 15924 code of the script that a language is usually written in, such as Latn."""
    import langcodes

    return langcodes.Language.get(language).maximize().script
