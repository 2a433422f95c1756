"""Time `seamline review` and its page in Chromium, on a built recipe of many clips.

    OMP_NUM_THREADS=1 python -m scripts.benchmarks.review [--clips 100000] [--corrections 2000]

The clips are 0.2 s of synthetic sound, since the page's work depends on their number and not their length.
Each has a text of 15 words and one of 200 speakers, and the filter has six rules.
All times are CPU time, the browser's of its main thread.
"""

import argparse
import json
import resource
import shutil
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright

from scripts.harness.timing import cpu_name, repeat, spread
from seamline.builders.review import review_server
from seamline.pages.review.server import ReviewServer

RECIPE = """\
name: bench
builder: clips
license: cc0-1.0
source: {kind: recordings, path: audio, license: cc0-1.0}
filter:
  duration_s: {min: 0.1}
  energy_std_db: {max: 50, nulls: keep}
  filler_rate: {max: 50, nulls: keep}
  pause_count: {max: 50, nulls: keep}
  pause_longest_s: {max: 50, nulls: keep}
  rms_db: {min: -30}
corrections: fixes.csv
"""
RATE, CLIP_S, PER_FILE = 8000, 0.2, 1000
# The keys of each action, and what the page shows once it is done.
ACTIONS = {
    "Open a rule": (["Shift+F"], "This keeps"),
    "Move its threshold": (["t", *"-25", "Enter"], "would be removed"),
    "Open the kept clips": (["f"], "1 of"),
    "Next clip": (["ArrowDown"], "2 of"),
    "Type a letter, and go on": (["e", "x", "Enter"], "3 of"),
    "Drop": (["d"], "Dropped"),
    "Rename a speaker": (["m", "z", "Enter"], "is named z"),
    "Undo that": (["u"], "Undone"),
    "Search for a word": (["/", *"w17", "Enter"], ""),  # few clips may have no such word
}


def write_corpus(folder: Path, clips: int, corrections: int) -> None:
    random, length, rows = np.random.default_rng(0), round(CLIP_S * RATE), []
    (folder / "audio").mkdir(parents=True)
    for first in range(0, clips, PER_FILE):
        levels = 10 ** random.uniform(-1.3, -0.6, (PER_FILE, 1))
        sound = levels * random.uniform(-1, 1, (PER_FILE, length))
        soundfile.write(folder / f"audio/{first}.wav", sound.ravel(), RATE)
        for number in range(first, min(first + PER_FILE, clips)):
            words = " ".join(f"w{word}" for word in random.integers(0, 50_000, 15))
            start = round((number - first) * CLIP_S, 1)
            row = {"audio_filepath": f"{first}.wav", "offset": start, "duration": CLIP_S, "text": words}
            rows.append(json.dumps(row | {"uid": f"{number:016d}", "speaker": f"s{number % 200}"}))
    (folder / "audio/manifest.json").write_text("\n".join(rows))
    fixes = (f"{number:016d},Other words.\n" for number in random.permutation(clips)[:corrections])
    (folder / "fixes.csv").write_text("uid,text\n" + "".join(fixes))
    (folder / "recipe.yaml").write_text(RECIPE)


def time_page(server: ReviewServer) -> None:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page()
        tab.set_default_timeout(300_000)
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def used_ms() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        tab.goto(server.url)
        tab.locator(".player").wait_for()
        print(f"Open the page: {used_ms():.0f} ms")
        for what, (keys, result) in ACTIONS.items():
            tab.evaluate("sounding?.stop()")
            before = used_ms()
            for key in keys:
                tab.keyboard.press(key)
            done = "text => queue.state === 'saved' && document.body.innerText.includes(text)"
            tab.wait_for_function(done, arg=result, polling=200)
            print(f"{what}: {used_ms() - before:.0f} ms")
    server.shutdown()


def main(options: argparse.Namespace, folder: Path) -> None:
    if not (folder / "recipe.yaml").exists():
        write_corpus(folder, options.clips, options.corrections)
    for run in ("first", "from the cache"):
        start = time.process_time()
        server = review_server(folder / "recipe.yaml", cache=folder / "cache", workers=1, port=0)
        print(f"Start, {run}: {time.process_time() - start:.1f} s on {cpu_name()}")
    uids = iter(server.table.settled.positions)
    seconds = repeat(lambda: server.table.change(("uid", next(uids)), {"text": str(time.time())}), runs=5)
    print(f"Save an edit: {spread([1000 * own for own in seconds], '.0f')} ms")
    time_page(server)
    print(f"The server's peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--corrections", type=int, default=2000, help="rows that the table starts with")
    parser.add_argument("--folder", type=Path, help="keep the clips and the cache here, for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.folder or Path(scratch))
