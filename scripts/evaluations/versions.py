"""What a second version with 1 % more samples uploads, to the tests' loopback Hub."""

import argparse
import sys
from pathlib import Path

import seamline
from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.workload import RECIPE, write_corpus

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from fakes.hub_server import Hub


def main(options: argparse.Namespace, folder: Path) -> None:
    pairs = options.pairs
    write_corpus(options.speech, folder, pairs + max(1, pairs // 100), seconds=3)
    table = (folder / "pairs.csv").read_text().splitlines(keepends=True)
    recipe = f"{RECIPE}release: {{shard_mb: {options.shard_mb}}}\n"
    with Hub() as hub, hub.connected(folder):
        for version, rows in enumerate((table[: pairs + 1], table), 1):
            (folder / "pairs.csv").write_text("".join(rows))
            (folder / "recipe.yaml").write_text(recipe)
            release = folder / f"v{version}"
            seamline.build(folder / "recipe.yaml", output=release, cache=folder / "cache")
            sent = seamline.publish(release, "me/set", tag=f"v{version}").added_bytes
            size = sum(path.stat().st_size for path in release.rglob("*") if path.is_file())
            shards = len(list(release.glob("data/*.tar")))
            print(f"v{version}: {shards} shards, {size:,} bytes; uploaded {sent:,}, {sent / size:.1%}")
            recipe += "previous: hf://datasets/me/set@v1\n"


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--shard-mb", type=float, default=0.75)
    run_in_scratch(main, parser)
