"""The disk space of a base install, in a new virtual environment, with the bytecode that pip compiles.

python -m scripts.benchmarks.install [--beside REQUIREMENT...]
"""

import argparse
import platform
import subprocess
import tempfile
import venv
from importlib.metadata import distributions
from pathlib import Path


def report(title: str, requirement: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(scratch, with_pip=True, symlinks=True)
        subprocess.run([f"{scratch}/bin/python", "-m", "pip", "install", "--quiet", requirement], check=True)
        on_disk = sum(path.lstat().st_blocks * 512 for path in Path(scratch).rglob("*"))
        (packages,) = Path(scratch).glob("lib/*/site-packages")
        sizes = {
            package.name: sum(file.locate().stat().st_size for file in package.files)
            for package in distributions(path=[str(packages)])
        }
    largest = sorted(sizes, key=sizes.get, reverse=True)[:6]
    listed = ", ".join(f"{name} {sizes[name] / 1e6:.0f}" for name in largest)
    print(f"| {title} | {on_disk / 1e6:.0f} | {len(sizes)} | {listed} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--beside", nargs="+", default=[], help="others to measure, such as datasets")
    options = parser.parse_args()
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    print("| Install | MB on disk | Packages | The largest, in MB |\n|---|---|---|---|")
    report("seamline", str(Path(__file__).parents[2].absolute()))
    for name in options.beside:
        report(name, name)
