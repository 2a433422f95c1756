"""Speakers from the paths of files: by the user's pattern, or where folders can be nothing else."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from seamline.sources.layouts.splits import are_splits

UNKNOWN, ONE, VOICES, PLACEHOLDER = "unknown", "one", "voices", "{speaker}"

# What else people sort recordings by. One such name shows that the folders beside it are no people either.
_THINGS = re.compile(
    r"""(.*[-_ ])?(
    wavs?|mp3s?|flac|ogg|opus|audios?|clips?|sounds?|files?|data(set)?|corpus|raw|recordings?|samples?|segments?
    |chunks?|takes?|parts?|batch|sets?|subset|splits?|folds?|shards?|disc|disk|cd|tape|volume|books?|chapters?
    |episodes?|ep|season|sessions?|ses|days?|week|scene|rooms?|mic|interviews?|meetings?|calls?|podcasts?
    |clean|noisy|noise|music|speech|other|misc|old|new|backup|originals?|processed|input|output|real|fake
    |male|female|men|women|neutral|happy|happiness|sad|sadness|angry|anger|fear|fearful|disgust|surprised?|calm
    |slices?|sliced|slicer|cuts?|denoised?|vocals?|resampled|trimmed|downloads?|videos?|media|waves?|utterances?|opt|out
    |lectures?|talks?|dialog(ue)?s?|conversations?|conv|news|stories|words?|digits?|commands?|sentences?
    |yes|no|up|down|left|right|on|off|stop|go|zero|one|two|three|four|five|six|seven|eight|nine
    |dutch|italian|polish|portuguese|japanese|korean|russian
    |positive|negative|english|german|french|spanish|chinese|\d+k(hz)?
    )([-_ ]?\d+|[-_ ][a-z])?
    |\d{4}[-_.]\d\d([-_.]\d\d)?([-_ t].*)?""",
    re.VERBOSE,
)
# These are also names or numbers of people, so all the folders have to agree.
_ALL_ALIKE = (
    re.compile(r"(en|de|fr|es|it|pt|nl|pl|ru|zh|ja|ko|ar|hi|tr|sv|cs|uk)([-_][a-z]{2})?"),
    re.compile(r"(19[5-9]|20[0-3])\d(\d{4})?"),
    re.compile(r"(es|is|ts|en|ib|in)\d{4}[a-e]?|b(db|ed|mr|ns|ro|sr|tr|uw)\d{3}|r\d{4}_m\d{4}.*"),  # meetings
    re.compile(r"ses\d\d[fm]_.+"),  # IEMOCAP's dialogues
)
_SPEAKER_ID = re.compile(
    r"(speaker|spkr?|actor|voice|reader|talker)([-_ ].+|\d.*|[^s])"
    r"|(id|s|p|jvs|ssb|vivos(spk|dev))[-_]?\d+|g\d{4}"
)
# A numbered series, in any language, is of days, sessions or the like, unless its word is one for people.
_NUMBERED = re.compile(r"([^\W\d_]{3,})[-_ ]?\d+")
_PEOPLE = re.compile(
    r"""speaker|spkr?|actor|voice|reader|talker|person[ae]?|sub(j(ect)?)?|participante?|user|client
    |patient|child|kid|student|informant|narrator|singer|guest|host|sprecher(in)?|proband|stimme|locuteur|voix
    |locutor|hablante|falante|voz|parlante|voce|spreker|диктор|说话人""",
    re.VERBOSE,
)
_MEDIA = re.compile(r"(?i)(wav|wave|flac|mp3|audio|sph|clip)s?(?![a-z]).*|audio.*|.*wavs?")
_ONE_RECORDING = re.compile(r"(?i)(chan(nel)?|ch|mic|track)[-_]?\w{1,2}|audio|mix|vocals")
_OWN_ID = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{8,}|(speaker|spkr?)\d+|p\d{3}")
# Corpora that name their speakers in a way of their own: how each path ends, and the pattern for that end.
_KNOWN = {
    r"cmu_us_[a-z]+_arctic/wav/[^/]+": "cmu_us_{speaker}_arctic/",
    r"cmu_indic_\w+/wav/[^/]+": "cmu_indic_{speaker}/",
    r"(?i:dr[1-8]/[mf][a-z]{3}\d/s[aix]\d+\.[^/]+)": "*/{speaker}/",  # TIMIT
    r"1\d{3}_[A-Z]{3}_[A-Z]{3}_[A-Z]{1,2}\.\w+": "{speaker}_",  # CREMA-D
    r"0[1-3]-0[12](-0\d){4}-\d\d\.\w+": "*-*-*-*-*-*-{speaker}",  # RAVDESS
    r"(OA|YA)F?_[a-z]+_[a-z]+\.\w+": "{speaker}_",  # TESS
    r"\d+_[01]_d\d+\.\w+": "*_{speaker}_",  # DailyTalk
    r"recordings/\d_[a-z]+_\d+\.wav": "*/*_{speaker}_",  # Free Spoken Digit
}


def are_things(folders: set[str]) -> bool:
    names = {name.lower() for name in folders}
    if all(map(_SPEAKER_ID.fullmatch, names)):
        return False
    alike = len(names) > 1 and any(all(map(pattern.fullmatch, names)) for pattern in _ALL_ALIKE)
    # A word in capitals is more likely a corpus's code for its speakers.
    series = Counter(
        found[1].lower() for name in folders if (found := _NUMBERED.fullmatch(name)) and not name.isupper()
    )
    if any(count > 1 and not _PEOPLE.fullmatch(word) for word, count in series.items()):
        return True
    return (
        alike or are_splits(names) or any(_THINGS.fullmatch(name) or _MEDIA.fullmatch(name) for name in names)
    )


def known_pattern(names: Sequence[str]) -> str | None:
    for ending, pattern in _KNOWN.items():
        whole = re.compile(rf"((?:[^/]+/)*?){ending}")
        if names and all(map(whole.fullmatch, names)):
            depths = {match[1].count("/") for match in map(whole.fullmatch, names) if match}
            return "*/" * depths.pop() + pattern if len(depths) == 1 else None
    return None


def _shared(keys: Iterable[tuple[str, str]]) -> bool:
    """Whether any key of these (key, folder) pairs is in several folders."""
    folders = defaultdict(set)
    for key, folder in keys:
        folders[key].add(folder)
    return any(len(found) > 1 for found in folders.values())


def _hold_other_things(paths: list[list[str]], depth: int) -> bool:
    """Whether what the folders hold shows them to be recordings, classes or parts of a corpus."""
    stems = [(path[-1].split(".")[0], path[depth]) for path in paths]
    if all(stem == folder or _ONE_RECORDING.fullmatch(stem) for stem, folder in stems):
        return True
    if all(stem.startswith("common_voice_") for stem, _ in stems):  # cut into a folder for each word
        return True
    # The speaker is in the file's name, and says something in each folder.
    words = ((word, folder) for stem, folder in stems for word in re.split("[-_]", stem.lower()))
    if _shared((word, folder) for word, folder in words if _OWN_ID.fullmatch(word)):
        return True
    # Meetings and subsets have an audio/ or wav/ each. People who do read the same named prompts.
    if all(len(path) > depth + 2 and _MEDIA.fullmatch(path[depth + 1]) for path in paths):
        return not _shared((stem, folder) for stem, folder in stems if not stem.isdigit())
    return False


def guess_pattern(names: Sequence[str]) -> str | None:
    """The pattern for the part of the paths that names the speakers, or None where that is not clear."""
    if known := known_pattern(names):
        return known
    paths = [name.split("/") for name in names]
    levels = [
        {path[depth] for path in paths if len(path) > depth + 1}
        for depth in range(max(map(len, paths), default=1) - 1)
    ]
    below_things = False
    for depth, level in enumerate(levels):
        inside = [path for path in paths if len(path) > depth + 1]
        pattern, is_last = "*/" * depth + f"{PLACEHOLDER}/", depth == len(levels) - 1
        named_for_it = all(re.match(rf"{re.escape(path[depth])}[-_]", path[-1]) for path in inside)
        # A folder that encloses everything, such as `wav48/`, is no speaker, unless it is all there is.
        encloses = len(level) == 1 and not is_last and all(len(path) > depth + 1 for path in paths)
        # MLS's 10087/10388/10087_10388_000000.flac is of one speaker, even if that one is all there is.
        if encloses and not (named_for_it and min(level).isdigit()):
            continue
        if all(_SPEAKER_ID.fullmatch(name.lower()) for name in level):
            return pattern
        if are_things(level):
            below_things = True
            continue
        if _hold_other_things(inside, depth):
            return None
        # Under a split, folders are as often classes. Above other folders, they may be groups of people.
        plain = not below_things and (is_last or are_things(levels[depth + 1]))
        return pattern if named_for_it or plain else None
    return None


def checked(setting: str) -> str:
    if setting.lower() in (UNKNOWN, ONE, VOICES):
        return setting.lower()
    if setting.count(PLACEHOLDER) != 1:
        raise ValueError(
            f'should be {UNKNOWN}, {ONE}, {VOICES}, or a pattern of paths such as "*/{PLACEHOLDER}/"'
        )
    return setting.replace("\\", "/").removeprefix("./")


def speakers_of(names: Sequence[str], setting: str) -> dict[str, str]:
    """A pattern is matched from the start of a path, and `*` stays within one folder's or file's name."""
    if setting in (UNKNOWN, ONE):
        return dict.fromkeys(names if setting == ONE else (), "speaker-1")
    before, after = (re.escape(part).replace(r"\*", "[^/]*?") for part in setting.split(PLACEHOLDER))
    pattern = re.compile(rf"{before}([^/]+?){after or r'(?:/|[.][^./]*$)'}")
    return {name: match[1] for name in names if (match := pattern.match(name))}
