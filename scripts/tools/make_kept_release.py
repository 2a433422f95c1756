"""Make the tiny releases that the tests keep as examples of the current format version.

    python -m scripts.tools.make_kept_release

Every later Seamline must open and verify them, so run this once for a new format version, and never for
one that has been released. The audio and the labels are made up. It downloads openai/whisper-tiny.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import seamline
from seamline.release.names import FORMAT_VERSION

TESTS = Path(__file__).parents[2] / "tests"
sys.path.insert(0, str(TESTS))

import support  # noqa: E402

WHISPER = {"kind": "whisper", "model": "openai/whisper-tiny", "precision": "float32"}
PROSE = "A test fixture. The audio is a synthetic buzz, and the labels are made up: nobody rated it.\n"
LABELS = [
    {"score": 1, "same_speaker": "no", "discontinuity": "severe", "why": "made up", "warmth": 2},
    {"score": 4, "same_speaker": "no", "discontinuity": "severe", "why": "also made up", "warmth": 3},
]


def transitions(folder: Path) -> None:
    """With all that `--deep` recomputes: a real selection, two splits, embeddings and combined ratings."""
    rows = support.write_pairs(folder, 9, seconds=0.3)
    ratings = [
        {"uid": row["uid"], "rater": f"fixture-{number}", **answers}
        for row in rows
        for number, answers in enumerate(LABELS)
    ]
    support.write_csv(folder / "ratings.csv", ratings)
    support.build(
        folder,
        name="kept-transitions",
        audio={"sample_rate": 8000},
        select={"count": 5, "buckets": 2},
        split={"by": "task", "test": 0.3},
        embed=WHISPER,
        labels=[{"path": "ratings.csv", "by": "unknown"}],
        card="card.md",
    )


def clips(folder: Path) -> None:
    support.write_recordings(folder / "audio", speakers=2, takes=2, seconds=0.5)
    support.build(
        folder,
        name="kept-clips",
        builder="clips",
        source={"kind": "recordings", "path": "audio"},
        audio={"sample_rate": 8000},
        select={"count": 3, "buckets": 2, "by": "syllable_rate"},
        embed=WHISPER,
        release={"audio": "parquet"},
        card="card.md",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--replace", action="store_true", help="replace those of an unreleased format version"
    )
    target = TESTS / "release" / "kept" / f"format-{FORMAT_VERSION}"
    if not parser.parse_args().replace and target.exists():
        sys.exit(f"{target} exists. If no release of this format is out in the world yet, add --replace.")
    with tempfile.TemporaryDirectory() as scratch:
        made, key = Path(scratch, "made"), Path(scratch, "key")
        # The private key goes with this folder, so nobody can sign an altered copy.
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        digests = {}
        for make in (transitions, clips):
            folder = Path(scratch, make.__name__)
            folder.mkdir()
            (folder / "card.md").write_text(PROSE)
            make(folder)
            digests[make.__name__] = seamline.sign(folder / "out", key=key).digest
            shutil.copytree(folder / "out", made / make.__name__)
        (made / "allowed_signers").write_text(f"fixture {key.with_suffix('.pub').read_text().strip()}\n")
        (made / "digests.json").write_text(json.dumps(digests, indent=2) + "\n")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(made, target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
