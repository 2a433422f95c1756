"""Find the directions in which emotion moves one person's GE2E vectors, which `diarize` then ignores.

    python -m scripts.tools.fit_emotions DATA

This is nuisance attribute projection: the principal components of the differences between each actor's
emotions. `harness/real_audio.py` says what DATA holds. The held-out actors are not used.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from scripts.harness import real_audio
from seamline.stages.measure.speakers.ge2e import EMOTIONS, Ge2e

DIRECTIONS = 3  # as many as four emotions span


def main(data: Path) -> None:
    encoder, actors = Ge2e().encoder(), defaultdict(lambda: defaultdict(list))
    for row in real_audio.acted_speech(data, False):
        vector = encoder.embed([real_audio.read(row["path"])], real_audio.RATE)[0]
        actors[row["speaker"]][row["emotion"]].append(vector)
    means = [np.array([np.mean(own, axis=0) for own in emotions.values()]) for emotions in actors.values()]
    differences = np.concatenate([own - own.mean(axis=0) for own in means])
    np.save(EMOTIONS, np.linalg.svd(differences, full_matrices=False)[2][:DIRECTIONS].astype(np.float32))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
