"""`seamline probe`"""

from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Cache, Json, say, say_json
from seamline.models.sentences import DEFAULT_MODEL
from seamline.studies.probe import probe
from seamline.studies.probe.curriculum import STEPS
from seamline.studies.probe.summary import summary

app = App()


@app.command()
def main(
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="A release of `builder: clips`.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="A model or adapter, as a Hub id or folder, or a model's name on the server."
        ),
    ],
    revision: Annotated[
        str | None,
        typer.Option(metavar="REV", help="The model's commit. For a server, your tag for its weights."),
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible chat server. Default: run the model locally."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Ask the model to predict this column. Default: ask for free-form replies."
        ),
    ] = None,
    gold: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="For free-form replies: the column with the true label. The model also answers a "
            "prompt that states the true label, and its other replies are scored by their similarity to "
            "those answers. Default: delivery.",
        ),
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your own question or instruction.")
    ] = None,
    contrast: Annotated[
        bool,
        typer.Option(
            "--contrast",
            help="Also test each clip with another clip's cues, assigned to differ as much as possible "
            "from its own.",
        ),
    ] = False,
    train: Annotated[
        bool,
        typer.Option(
            "--train",
            help="First train an adapter on each clip's own cues, and a control adapter on shuffled cues.",
        ),
    ] = False,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help=f"Training steps for each adapter. Default: {STEPS}.")
    ] = None,
    warm_steps: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Supervised steps before reinforcement learning (GRPO). Default: three quarters of --steps.",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="How many times each prompt is run. Default: 3 for free-form replies. With --label, the "
            "order of the answer choices varies, and the default puts each choice in each position.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Test only N clips, chosen with a fixed seed.")
    ] = None,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", help="The maximum length of a reply, in tokens.")
    ] = 64,
    embedding_model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The sentence encoder that measures free replies' similarity, or none."
        ),
    ] = DEFAULT_MODEL,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The output folder. Default: a folder in probes/, named after RELEASE.",
        ),
    ] = None,
    budget_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="The most to spend on a server. Default: 5.")
    ] = None,
    max_calls: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The maximum number of requests. Default, if the price is unknown: 10000."
        ),
    ] = None,
    cache: Cache = None,
    as_json: Json = False,
) -> None:
    """Test whether a language model uses written descriptions of prosody (cues). The exit code is 0 even if
    the model ignores the cues."""
    results = probe(
        release,
        model=model,
        revision=revision,
        base_url=base_url,
        label=label,
        gold=gold,
        question=question,
        contrast=contrast,
        seeds=seeds,
        limit=limit,
        max_tokens=max_tokens,
        embedding_model=None if embedding_model.lower() == "none" else embedding_model,
        output=output,
        cache=cache,
        budget_usd=budget_usd,
        max_calls=max_calls,
        train=train,
        steps=steps,
        warm_steps=warm_steps,
    )
    if as_json:
        say_json(results)
    else:
        say(summary(results), "", f"Written to {results['folder']}")
