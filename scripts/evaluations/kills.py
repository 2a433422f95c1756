"""Kill builds at random moments. The output must always be one whole release, and a rerun must finish it."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import seamline
from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import measure
from scripts.harness.workload import RECIPE, build_command, make_cold, write_corpus


def main(options: argparse.Namespace, folder: Path) -> None:
    write_corpus(options.speech, folder, options.pairs, 3)
    previous = measure(build_command(folder)).result["digest"]
    shutil.move(folder / "out", folder / "previous")
    shutil.rmtree(folder / "cache")
    (folder / "recipe.yaml").write_text(RECIPE + "release: {shard_mb: 2}\n")
    whole = measure(build_command(folder))
    rng, stages = random.Random(0), Counter[str]()
    for kill in range(options.kills):
        make_cold(folder)
        shutil.copytree(folder / "previous", folder / "out")
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(build_command(folder), text=True, process_group=0, **pipes) as process:
            time.sleep(rng.uniform(0.05, 1) * whole.seconds)
            # In turn: the main process alone, which orphans its workers, and all of them.
            (os.killpg if kill % 2 else os.kill)(process.pid, signal.SIGKILL)
            said = [line for line in process.communicate(timeout=30)[1].splitlines() if line[-1:].isdigit()]
        stages[said[-1].split(":")[0] if said else "Starting"] += 1
        seamline.verify(folder / "out")
        assert seamline.open_release(folder / "out").digest in (previous, whole.result["digest"])
        assert measure(build_command(folder)).result["digest"] == whole.result["digest"]
        assert not [path for path in folder.glob(".out*") if path.is_dir()]
    print(f"{options.kills} kills, each with a whole release and the same digest on a rerun: {dict(stages)}")


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--pairs", type=int, default=60)
    run_in_scratch(main, parser)
