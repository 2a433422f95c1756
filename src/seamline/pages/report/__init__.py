"""report/index.html: a page for listening to a release, offline, and the plots for its card."""

import json
from functools import partial

from seamline.engine.runner import Engine
from seamline.io.markup import markdown
from seamline.pages.common.bundle import asset
from seamline.pages.report import funnel, listing, page, playable, rows, summaries
from seamline.pages.report.plots import draw
from seamline.pages.report.thresholds import threshold_plot
from seamline.pages.svg.canvas import PHONE_WIDTH
from seamline.pipeline.checks import NotRepeated
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.stages.clean.filter import applied
from seamline.stages.results import FILE

FOLDER = "report"
# In the order that the page runs them: before the samples are added, and after.
_EARLY = ("common/dom.js", "samples.js", "tar.js", "shards.js")
_LATE = (
    *("common/search.js", "common/keys.js", "common/player.js"),
    *("filters.js", "sorting.js", "address.js", "controls.js"),
    *("card.js", "distribution.js", "strata.js", "page.js", "shortcuts.js"),
)
_WHERE = "where.js"
_STYLES = ("common/base.css", "common/player.css", "page.css")


class Report(Stage[None]):
    on = "selected"
    verified = NotRepeated("only the hashes of report/ are checked")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, put, stored = self.output(), engine.store.put, samples.record.contents.files.get(FILE)
        results = json.loads(engine.store.get(stored)) if stored else None  # clips have none
        chosen = listing.choose(samples)
        audio, data, listed = playable.choose(chosen.samples), {}, 0
        for index, (script, count) in enumerate(rows.scripts(chosen, audio, engine.store)):
            data[f"samples/{index:04d}.js"] = put(script)
            listed += count
        if silent := [place for place in range(listed) if place not in audio.places]:
            uids = chosen.samples.take(silent).arrow("uid")
            out.contents.shard_files[f"{FOLDER}/{_WHERE}"] = partial(rows.where, uids)

        distribution, models = summaries.distribution(samples), summaries.models(results)
        rules = enumerate(applied(samples), 1)
        thresholds = {f"plots/filter-{number}.svg": threshold_plot(samples, test) for number, test in rules}
        plots = {f"plots/{plot['kind']}.svg": plot for plot in (distribution, models) if plot} | thresholds

        note = _audio_note(len(samples), listed, audio)
        scripts = [*map(_flat, _EARLY), *data, *[_WHERE] * bool(silent), *map(_flat, _LATE)]
        more = {"results": results, "thresholds": thresholds, "audio_note": note, "partial": bool(silent)}
        narrow = {path: path.replace(".svg", "-narrow.svg") for path in thresholds}
        more |= {"styles": list(map(_flat, _STYLES)), "narrow": narrow}
        made = audio.files | data | {path: put(draw(plot)) for path, plot in plots.items()}
        made |= {narrow[path]: put(draw(plot, PHONE_WIDTH)) for path, plot in thresholds.items()}
        made["index.html"] = put(page.render(samples, listed, distribution, scripts, **more).encode())
        for name in (*_STYLES, *_EARLY, *_LATE):
            made[_flat(name)] = put(asset(str(__package__), name).encode())
        out.contents.files = {f"{FOLDER}/{name}": ref for name, ref in made.items()}

        out.card.sections["Listening report"] = [
            f"![{distribution['title']}]({FOLDER}/plots/distribution.svg)\n\n"
            f"Download the release and open `{FOLDER}/index.html` to browse and play it offline. " + note
        ]
        if thresholds:
            out.card.sections[funnel.TITLE] = [
                f"![{markdown(plot['title'])}]({FOLDER}/{path})" for path, plot in thresholds.items()
            ]
        if models:
            out.card.sections["Results"] = [
                f"![Each model's figure and interval, against chance]({FOLDER}/plots/models.svg)",
                "Blue is a model, orange one feature, and grey the shortcut check. The dashes mark chance.",
            ]
        return out


def _flat(name: str) -> str:
    """The release format has all scripts and styles directly in report/."""
    return name.rpartition("/")[2]


def _audio_note(count: int, listed: int, audio: playable.Playable) -> str:
    size = f"{max(audio.size / 1e6, 0.1):.1f} MB" if audio.files else "0 MB"
    limit = f"{playable.MAX_BYTES / 1e6:g} MB or {playable.MAX_SAMPLES} samples"
    if len(audio.places) == count:
        return f"The report carries the audio of every sample ({size}; its limit is {limit})."
    which = f"all {count:,}" if listed == count else f"{listed:,} of the {count:,}"
    return (
        f"The report lists {which} samples, and carries the audio of {len(audio.places):,} of them "
        f"({size}; its limit is {limit}): the worst, and others from each task in turn."
        + " The rest are in manifest.parquet and the shards only."
        * (listed < count)
    )
