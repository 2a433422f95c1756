"""report/index.html: a page for listening to a release, offline, and the plots for its card."""

import json
from importlib.resources import files

from seamline.cleaning.filter import applied
from seamline.engine.runner import Engine
from seamline.markup import markdown
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.pipeline.verified import NotRepeated
from seamline.report import funnel, listing, playable, rows, summaries
from seamline.report.plots import Plot, draw
from seamline.report.thresholds import threshold_plot
from seamline.results import FILE, Results, findings, text

FOLDER = "report"
# In the order that the page runs them. The samples come before the last.
SCRIPTS = ("dom.js", "samples.js", "shards.js", "player.js", "card.js", "charts.js", "page.js")
_ASSETS = files(__package__) / "assets"


class Report(Stage[None]):
    on = "selected"
    verified = NotRepeated("report/ is held to its hashes only")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, put, stored = self.output(), engine.store.put, samples.record.files.get(FILE)
        results = json.loads(engine.store.get(stored)) if stored else None  # clips have none
        chosen = listing.choose(samples)
        audio, data, listed = playable.choose(chosen.samples), {}, 0
        for index, (script, count) in enumerate(rows.scripts(chosen, audio, engine.store)):
            data[f"samples/{index:04d}.js"] = put(script)
            listed += count
        distribution = summaries.distribution(samples)
        rules = enumerate(applied(samples), 1)
        thresholds = {f"plots/filter-{number}.svg": threshold_plot(samples, test) for number, test in rules}
        models = summaries.models(results)
        plots = {f"plots/{plot['kind']}.svg": plot for plot in (distribution, models) if plot} | thresholds

        made = audio.files | data
        made |= {path: put(draw(plot)) for path, plot in plots.items()}
        # Read as text, so that a checkout with other line endings builds the same release.
        made |= {name: put((_ASSETS / name).read_text("utf-8").encode()) for name in ("report.css", *SCRIPTS)}
        made["index.html"] = put(
            _page(samples, listed, results, audio, distribution, thresholds, list(data)).encode()
        )
        out.files = {f"{FOLDER}/{name}": ref for name, ref in made.items()}

        out.sections["Listening report"] = [
            f"![{distribution['title']}]({FOLDER}/plots/distribution.svg)\n\n"
            f"Download the release and open `{FOLDER}/index.html` to browse and play it offline. "
            + _audio_note(len(samples), listed, audio)
        ]
        if thresholds:
            out.sections[funnel.TITLE] = [
                f"![{markdown(plot['title'])}]({FOLDER}/{path})" for path, plot in thresholds.items()
            ]
        if models:
            out.sections["Results"] = [
                f"![Each model's figure and interval, against chance]({FOLDER}/plots/models.svg)",
                "Blue is a model, orange one feature, and grey the shortcut check. The dashes mark chance.",
            ]
        return out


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


def _page(
    samples: Samples,
    listed: int,
    results: Results | None,
    audio: playable.Playable,
    distribution: Plot,
    thresholds: dict[str, Plot],
    data: list[str],
) -> str:
    import jinja2

    record, layout = samples.record, samples.record.layout
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"interval": findings.interval, "number": findings.number}
    environment.filters |= {"panel": summaries.panel, "scope": text.scope}
    return environment.from_string((_ASSETS / "index.html.j2").read_text("utf-8")).render(
        name=record.recipe["name"],
        joins=len(layout.parts) > 1,
        count=len(samples),
        tasks=len(samples.arrow("task").unique()),
        minutes=samples.seconds().sum() / 60,
        audio_note=_audio_note(len(samples), listed, audio),
        partial=len(audio.places) < listed,
        funnel=funnel.cells(record.facts["funnel"]) if "funnel" in record.facts else None,
        thresholds=thresholds,
        results=results,
        no_target=text.NO_TARGET,
        metrics=findings.METRICS,
        directions=text.DIRECTIONS,
        scripts=[*SCRIPTS[:-1], *data, SCRIPTS[-1]],
        release={
            "fields": [[field.name, field.type, field.meaning] for field in rows.shown_fields(samples)],
            "members": layout.members,
            "whole": layout.whole,
            "rate": record.sample_rate,
            "count": len(samples),
            "listed": listed,
            "trajectories": len(layout.parts) > 1 and record.embedding is not None,
            "distribution": distribution,
        },
    )
