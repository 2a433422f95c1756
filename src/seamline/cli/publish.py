"""seamline publish"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.io.markup import plural
from seamline.io.progress import log
from seamline.versions.publish.run import Publication, publish

app = App()


@app.command()
def main(
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="The release's folder.")],
    repo: Annotated[str, typer.Argument(metavar="REPO", help="The dataset on the Hub: owner/name.")],
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="Tag the commit. A tag is never moved.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Create the repository as private.")] = False,
    create_pr: Annotated[
        bool, typer.Option("--create-pr", help="Open a pull request, and leave main as it is.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run every check and list the changes, but make none.")
    ] = False,
    ignore_license: Annotated[
        bool, typer.Option("--ignore-license", help="Publish despite an unknown or conflicting licence.")
    ] = False,
    allow_moved_splits: Annotated[
        bool,
        typer.Option(
            "--allow-moved-splits", help="Publish even if published audio or speakers have changed split."
        ),
    ] = False,
    no_download: Annotated[
        bool,
        typer.Option("--no-download", help="Check the upload by the Hub's hashes, without downloading it."),
    ] = False,
    json: Json = False,
) -> None:
    """Put a release on the Hugging Face Hub, in one commit. An interrupted run resumes when repeated."""
    done = publish(
        release,
        repo,
        tag=tag,
        private=private,
        create_pr=create_pr,
        dry_run=dry_run,
        ignore_license=ignore_license,
        allow_moved_splits=allow_moved_splits,
        download=not no_download,
        announce=log.info if json else say,
    )
    if json:
        say_json({**asdict(done), "load_dataset": done.load_dataset})
    else:
        say(*_summary(done))


def _summary(done: Publication) -> list[str]:
    size = decimal(done.added_bytes)
    changes = f"{plural(len(done.added), 'file')} added or replaced ({size}) and {len(done.removed)} removed"
    if not done.added and not done.removed:
        lines = [f"{done.repo} holds this release already."]
    elif done.dry_run:
        lines = [f"+ {name}" for name in done.added] + [f"- {name}" for name in done.removed]
        lines.append(f"Dry run: nothing was sent. {done.repo} would have {changes}.")
    elif done.pull_request:
        lines = [f"Opened {done.pull_request}: {changes}."]
    else:
        lines = [f"Published {done.repo}: {changes}."]
    if done.tag:
        lines.append(f"Tag: {done.tag}{' (not made in a dry run)' if done.dry_run else ''}")
    lines.append(f"Digest: {done.digest}")
    if done.commit:
        check = f"seamline verify hf://datasets/{done.repo}@{done.commit} --digest {done.digest}"
        lines += ["", "Load it:", f"  {done.load_dataset}", "Check it:", f"  {check}"]
    return lines
