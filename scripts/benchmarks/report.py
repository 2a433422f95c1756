"""Time the analysis and the report, and the page in Chromium, on made-up joins with three targets.

python -m scripts.benchmarks.report [--samples 2000] [--workers 2] [--dimensions 0] [--copies 1]

With --copies, the report alone is then made of that many copies of each sample.
"""

import argparse
import resource
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from scripts.harness.timing import cpu_name, repeat, spread
from seamline.engine.runner import Engine
from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, UID
from seamline.pages.report import Report
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import planted

TIMED_UPDATE = """([name, value]) => {
  const start = performance.now(), control = document.forms[0].elements[name];
  control.value = value;
  control.dispatchEvent(new Event(name === "search" ? "input" : "change", {bubbles: true}));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def made_up(engine: Engine, count: int, dimensions: int) -> Samples:
    samples = planted.joins(engine.store, count, tasks=9, seconds=6)
    arms, random = np.array(samples["arm"]), np.random.default_rng(0)
    samples = planted.fill(samples, TRUE_CONTINUOUS, arms == planted.ARMS[0])
    samples = planted.fill(samples, TRUE_SAME_SPEAKER, arms != planted.ARMS[2])
    texts = [f"Twenty words or so, said in {uid}. " * 3 for uid in samples["uid"]]
    samples = planted.fill(planted.fill(samples, "textA", texts), "textB", texts)
    if dimensions:
        samples = planted.embed(
            samples, engine.store, (random.normal(size=(9, dimensions)) for _ in range(count))
        )
    return samples


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_report(samples: Samples, engine: Engine, copies: int) -> None:
    samples = replace(samples, table=pa.concat_tables([samples.table] * copies))
    samples = samples.plus({UID: pa.array(np.arange(len(samples))).cast("string")})
    stage, before = Report(None, Context(samples.sample_type)), peak_mb()
    files = {}
    seconds = repeat(lambda: files.update(stage.run(samples, engine).contents.files), runs=3)
    size = sum(len(engine.store.get(ref)) for name, ref in files.items() if "/samples/" in name)
    print(
        f"the report of {len(samples):,} samples: {spread(seconds)} s of CPU on {cpu_name()}; "
        f"the peak grew by {peak_mb() - before:.0f} MB; the list is {size / 1e6:.1f} MB"
    )


def time_page(page: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page()
        tab.goto(page.as_uri())
        loaded = tab.evaluate("performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd")
        print(f"page: ready after {loaded:.0f} ms")
        for change in (["sort", "proxy"], ["sort", "uid"], ["search", "said"], ["arm", "1"]):
            print(f"page: {' '.join(change)} in {tab.evaluate(TIMED_UPDATE, change):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--dimensions", type=int, default=0, help="of the embeddings; 0 for none")
    parser.add_argument("--copies", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Engine(Path(name) / "cache", options.workers) as engine:
        samples = made_up(engine, options.samples, options.dimensions)
        before = peak_mb()
        for run in ("first run", "rerun"):
            start, cpu = time.perf_counter(), time.process_time()
            reported = planted.report(samples, engine)
            print(
                f"{run}: {time.perf_counter() - start:.2f} s; the main process took "
                f"{time.process_time() - cpu:.2f} s of CPU, and its peak grew by {peak_mb() - before:.0f} MB"
            )
        time_report(reported, engine, options.copies)
        time_page(planted.write(reported, engine.store, Path(name)))


if __name__ == "__main__":
    main()
