"""speechbrain's ECAPA-TDNN speaker encoder."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from seamline.models.encoders import ENCODERS, Encoder, Front, Network
from seamline.models.location import Located, locate

_NETWORK = "!new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN"
_TAGS = {
    "!ref",
    _NETWORK,
    "!new:speechbrain.lobes.models.ECAPA_TDNN.Classifier",
    "!new:speechbrain.lobes.features.Fbank",
    "!new:speechbrain.processing.features.InputNormalization",
    "!new:speechbrain.dataio.encoder.CategoricalEncoder",
    "!new:speechbrain.utils.parameter_transfer.Pretrainer",
}
_SHORTEST = 640  # the convolutions' padding needs this many samples


@ENCODERS.register("ecapa")
class Ecapa(Network):
    batch = 1

    title, column, extra, libraries = "ECAPA", None, "ecapa", ("speechbrain", "torch")
    default = "speechbrain/spkrec-ecapa-voxceleb", "0f99f2d0ebe89ac095bcc5903c4dd8f72b367286"
    alternatives = "The alternatives are `kind: ge2e`, and `kind: spectral`, which needs no model."

    @classmethod
    def locate(cls, model: str, revision: str | None) -> Located:
        files = ("hyperparams.yaml", "embedding_model.ckpt", "*.txt", "*.ckpt")
        return locate(model, revision, files, alternatives=cls.alternatives)

    @classmethod
    def front(cls, located: Located) -> Front:
        return Front(16000, 60 * 16000)  # it has no limit of its own, but its memory grows with the clip

    def __init__(self, encoder: Encoder, device: str) -> None:
        from speechbrain.inference.classifiers import EncoderClassifier
        from speechbrain.utils.fetching import FetchConfig, LocalStrategy

        forget_stubs()
        folder = encoder.located.folder
        _check_tags(folder / "hyperparams.yaml")
        self.model = EncoderClassifier.from_hparams(
            source=str(folder),
            # The file names its repository, so even a local copy would be fetched again, unpinned.
            overrides={"pretrained_path": str(folder)},
            overrides_must_match=False,
            local_strategy=LocalStrategy.NO_LINK,
            fetch_config=FetchConfig(allow_network=False),
            run_opts={"device": "cuda:0" if device == "cuda" else device},
        )

    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        waves = np.pad(np.stack(clips), ((0, 0), (0, max(0, _SHORTEST - len(clips[0])))), mode="wrap")
        with torch.inference_mode():
            return np.asarray(self.model.encode_batch(torch.from_numpy(waves))[:, 0].cpu().numpy())


def forget_stubs() -> None:
    """speechbrain lists its renamed modules as stubs that raise ImportError when touched.

    That would break whatever looks through sys.modules later, as pickle does.
    """
    from speechbrain.utils.importutils import LazyModule

    for name, module in list(sys.modules.items()):
        if issubclass(type(module), LazyModule):
            del sys.modules[name]


def _check_tags(path: Path) -> None:
    """speechbrain's YAML can call any Python function, so it may name ECAPA's own classes and no more."""
    tags = {tag for event in yaml.parse(path.read_bytes()) if (tag := getattr(event, "tag", None))}
    if others := sorted(tags - _TAGS):
        raise ValueError(f"its {path.name} would run code that is no part of ECAPA: {', '.join(others)}")
    if _NETWORK not in tags:
        raise ValueError(f"its {path.name} describes no ECAPA network")
