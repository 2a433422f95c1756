"""VoiceCLAP, through the code that its repository holds. The recipe's consent is checked before this runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from seamline.models.encoders import ENCODERS, Encoder, Front, Network
from seamline.models.encoders.precision import place
from seamline.models.loading import check_code_is_pinned, code_lock, pretrained, read_config
from seamline.models.location import Located, locate

_RATE, _LONGEST = 16_000, 480_000


@ENCODERS.register("voiceclap")
class VoiceClap(Network):
    """VoiceCLAP pads each clip to 30 s and pools over the padding, so a shorter pass is approximate."""

    batch, mixes_lengths, pads = 1, True, True

    title, column, reads_text, remote_code = "VoiceCLAP", "clap_embeddings", True, True
    default = "laion/voiceclap-commercial", None
    alternatives = "The alternatives are `embed: {kind: clap}` or `{kind: whisper}`, without its heads."

    @classmethod
    def locate(cls, model: str, revision: str | None) -> Located:
        # Its code may read any file beside it.
        located = locate(model, revision, ("config.json", "*"), alternatives=cls.alternatives)
        check_code_is_pinned(located)
        return located

    @classmethod
    def type_of(cls, located: Located) -> str | None:
        return "voiceclap" if "auto_map" in read_config(located) else super().type_of(located)

    @classmethod
    def front(cls, located: Located) -> Front:
        return Front(_RATE, _LONGEST)

    def __init__(self, encoder: Encoder, device: str) -> None:
        from transformers import AutoModel

        self.folder, self.device = encoder.located.folder, device
        with code_lock():
            model = pretrained(AutoModel, encoder.located, dtype="float32", trust_remote_code=True)
        if not hasattr(model, "encode_waveform"):
            raise ValueError("it has no encode_waveform, so it is not VoiceCLAP")
        self.model = place(model, encoder.precision, device)
        self.sparse = None
        if encoder.padding == "sparse":
            from seamline.models.padding import SparsePadding

            self.sparse = SparsePadding(self.model, self._pass, _RATE, _LONGEST)
            # A clip's own length decides which frames are computed.
            self.batch, self.mixes_lengths = 1 if device == "cpu" else 8, False

    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        longest = max(map(len, clips))
        waves = np.stack([np.pad(clip, (0, longest - len(clip))) for clip in clips])  # as it pads them itself
        return self.sparse.encode(waves, longest) if self.sparse else self._pass(waves)

    def _pass(self, waves: np.ndarray) -> np.ndarray:
        import torch

        return np.asarray(
            self.model.encode_waveform(torch.from_numpy(waves).to(self.device)).float().cpu().numpy()
        )

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self.folder, trust_remote_code=True)

    def encode_texts(self, texts: list[str]) -> np.ndarray:
        tokens = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self.device)
        return np.asarray(
            self.model.encode_text(tokens.input_ids, tokens.attention_mask).float().cpu().numpy()
        )
