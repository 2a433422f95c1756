from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json, warn

app = App()

PauseMs = Annotated[
    list[float] | None,
    typer.Option(
        metavar="N",
        help="The pause at a join, filled with room tone. Give it once, or once per join. Default: the "
        "takes' own silence.",
    ),
]
CrossfadeMs = Annotated[float, typer.Option(metavar="N", help="The length of each crossfade.")]


@app.command()
def join(
    parts: Annotated[list[Path], typer.Argument(metavar="A B [C ...]", help="The parts, in order.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .flac, .wav or .aiff file.")
    ],
    pause_ms: PauseMs = None,
    crossfade_ms: CrossfadeMs = 25,
    keep_order: Annotated[
        bool,
        typer.Option(
            "--keep-order",
            help="Join the files exactly as listed. By default, numbered files that a shell wildcard "
            "lists as 1, 10, 2 are joined as 1, 2, 10.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Join audio files with matched levels, an equal-power crossfade and no clipping.

    The output has the highest sample rate of the parts. Numbered files that a wildcard lists as 1, 10, 2 are
    joined as 1, 2, 10.
    """
    from seamline.audio.assemble import join_parts, save
    from seamline.seams.order import order_wildcard

    if not keep_order and (ordered := order_wildcard(parts)) != parts:
        parts = ordered
        names = ", ".join(part.name for part in parts)
        warn(f"Joining in the order of their numbers: {names}. --keep-order joins them as listed.")
    joined, rate = join_parts(parts, None, pause_ms, crossfade_ms=crossfade_ms)
    save(joined.samples, rate, output, parts)
    seams = [
        {"seam_sample": seam, "seam_s": seam / rate, "level_db": level_db, "gain_db": gain_db}
        for seam, level_db, gain_db in zip(
            joined.seam_samples, joined.levels_db, joined.gains_db, strict=True
        )
    ]
    frames = len(joined.samples)
    if as_json:
        say_json({"sample_rate": rate, "frames": frames, "peak_gain": joined.peak_gain, "seams": seams})
        return
    say(f"Wrote {output}: {frames / rate:.3f} s at {rate} Hz, peak gain {joined.peak_gain:.3f}")
    say(
        *(
            f"  seam at {seam['seam_s']:.3f} s, next part scaled by {seam['gain_db']:+.2f} dB"
            for seam in seams
        )
    )
