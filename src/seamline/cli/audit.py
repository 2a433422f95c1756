"""seamline audit"""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from seamline.audit.findings import Audit
from seamline.audit.run import audit_dataset
from seamline.cli.help import App
from seamline.cli.output import Cache, Json, Workers, say, say_json
from seamline.errors import CheckFailed, InputError
from seamline.io.canonical import to_json_lines
from seamline.io.markup import plural
from seamline.io.tables.yaml_file import to_yaml
from seamline.services.locations import as_location

app = App()

_SHOWN = 8
_MAX_INLINE = 200  # more hashes than this go in a table beside the pins
_HEADER = b"# The source section of a recipe, from `seamline audit`.\n"


@app.command()
def main(
    dataset: Annotated[
        str,
        typer.Argument(metavar="DATASET", help="A folder, archive, shard, URL or hf://datasets/owner/name."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write a recipe's source section for DATASET, with its commit and file hashes.",
        ),
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="NAME", help="The config to read, if the dataset has several.")
    ] = None,
    files: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Audit only these shards. May be repeated.")
    ] = None,
    holdout: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Search DATASET for this benchmark's audio and sentences. May be repeated."
        ),
    ] = None,
    spot_check: Annotated[
        int,
        typer.Option(metavar="N", help="Check N recordings' transcripts with Whisper. Default: none."),
    ] = 0,
    asr_model: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The model for --spot-check. Default: openai/whisper-small."),
    ] = None,
    cache: Cache = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Assess a dataset that someone else built, and give a verdict: usable, caution or quarantine. The exit
    code is 1 for quarantine."""
    if output and output.exists() and not output.read_bytes().startswith(_HEADER):
        raise InputError(f"{output} exists and is not a file of pins. Choose another name.")
    audit = audit_dataset(
        dataset,
        config=config,
        files=files or (),
        holdout=holdout or (),
        spot_check=spot_check,
        asr_model=asr_model,
        cache=cache,
        workers=workers,
    )
    if json:
        say_json(asdict(audit))
    else:
        say(*_report(audit), *_pins(audit, output))
    if output and audit.pins:
        _write_pins(audit, output)
    if audit.verdict == "quarantine":
        raise typer.Exit(CheckFailed.exit_code)


def _report(audit: Audit) -> list[str]:
    counts = ", ".join(f"{count} in {split}" for split, count in audit.samples.items())
    lines = [
        f"{audit.dataset}: {plural(sum(audit.samples.values()), 'sample')}"
        + (f" ({counts})" if counts else ""),
        "",
    ]
    for finding in audit.findings:
        lines.append(f"{finding.level:<11}{finding.check}: {finding.summary}")
        lines += [f"{'':<11}  - {line}" for line in finding.evidence[:_SHOWN]]
        if len(finding.evidence) > _SHOWN:
            lines.append(f"{'':<11}  - and {len(finding.evidence) - _SHOWN} more, which --json lists")
    return [*lines, "", f"Verdict: {audit.verdict}"]


def _pins(audit: Audit, output: Path | None) -> list[str]:
    if not audit.pins:
        return []
    if output:
        return [f"The pins for a recipe are in {output}."]
    if len(audit.pins["hashes"]) > _SHOWN:
        return [
            f"To write the pins of its {plural(len(audit.pins['hashes']), 'file')} for a recipe, add -o FILE."
        ]
    return ["", "Pins for a recipe:", *to_yaml({"source": audit.pins}).decode().splitlines()]


def _write_pins(audit: Audit, output: Path) -> None:
    """Paths are relative to the file, as a recipe's are."""
    pins = dict(audit.pins)
    output.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(as_location(pins["path"]), Path):
        pins["path"] = Path(os.path.relpath(pins["path"], output.parent)).as_posix()
    if len(pins["hashes"]) > _MAX_INLINE:
        beside = output.with_name(f"{output.name}.hashes.jsonl")
        beside.write_bytes(
            to_json_lines({"file": name, "sha256": digest} for name, digest in pins["hashes"].items())
        )
        pins["hashes"] = beside.name
    output.write_bytes(_HEADER + to_yaml({"source": pins}))
