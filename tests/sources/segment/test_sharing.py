from functools import partial

import numpy as np

from seamline.builders.recipe import load_recipe
from seamline.engine.executors import InProcess
from seamline.engine.runner import Engine
from seamline.models import conditions
from seamline.sources.ingest import Ingest
from seamline.sources.segment.sharing import shared_embed, shared_map
from seamline.stages.diarize.stage import DiarizeSettings
from support import RATE, write_audio
from talk import clip, joined, recipe


class ThreeWorkers(InProcess):
    """They finish in the reverse of their order."""

    workers = 3

    def __init__(self):
        self.functions = []

    def run(self, function, calls):
        calls = list(calls)
        self.functions += [getattr(call[0], "func", call[0]) for call in calls]
        return reversed(list(super().run(function, calls)))


def test_shared_passes_give_the_same_values(data):
    wave = joined(*(clip(data, 121, number) for number in range(7)))[0]
    map_, encoder = partial(shared_map, ThreeWorkers()), DiarizeSettings(kind="ge2e").sensor().encoder()
    assert np.array_equal(
        conditions.estimate(wave, RATE, map_).overlap, conditions.estimate(wave, RATE).overlap
    )
    clips = [wave[n * RATE :][: tenths * 1600] for n, tenths in enumerate((9, 3, 9, 5, 3, 7, 4))]
    assert np.array_equal(shared_embed(encoder, map_, clips), encoder.embed(clips, RATE))


def test_the_workers_share_a_lone_recording(tmp_path, data):
    wave = joined(*(clip(data, speaker, number) for speaker in (121, 260) for number in (0, 1)))[0]
    write_audio(tmp_path / "raw/talk.wav", wave)
    cuts, shared = [], ThreeWorkers()
    for executor in (InProcess(), shared):
        with Engine(tmp_path / f"cache{executor.workers}", 1) as engine:
            engine.local = executor
            run = load_recipe(recipe(tmp_path, segment={}, diarize={"kind": "ge2e"})).start()
            cuts.append(run.run(engine, through=Ingest)["uid"])
    assert len(cuts[0]) > 1 and cuts[0] == cuts[1]
    names = [getattr(function, "__name__", None) for function in shared.functions]
    assert names.count("_one_pass") > 1 and names.count("embed") > 1
