"""Sentence embeddings: the mean of a text encoder's states, at unit length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import require
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located, locate_transformers

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def locate_encoder(model: str) -> Located:
    for module in ("transformers", "torch"):
        require(module, "models", "Embedding similarity, which `--embedding-model none` leaves out,")
    return locate_transformers(model, None, alternatives="`--embedding-model none` compares words alone.")


@lru_cache(maxsize=1)
def _load(located: Located) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    with loading(located):
        model = pretrained(AutoModel, located, dtype=torch.float32, trust_remote_code=False)
        return AutoTokenizer.from_pretrained(located.folder, trust_remote_code=False), model


@dataclass(frozen=True)
class EmbedSentence(Step[str]):
    name = "embed_sentence"
    title = "Embedding replies"

    located: Located

    def libraries(self) -> Sequence[str]:
        return ("torch", "transformers")

    def settings(self) -> Any:
        return self.located.pin()

    def parallel(self) -> bool:
        return False

    def run(self, store: Store, item: str) -> Result:
        return next(self.run_batch(store, [item]))

    def run_batch(self, store: Store, items: Sequence[str]) -> Iterator[Result]:
        import torch

        tokenizer, model = _load(self.located)
        tokens = tokenizer(list(items), padding=True, truncation=True, max_length=512, return_tensors="pt")
        with torch.inference_mode():
            sums = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(dim=1)
        return ({"ref": store.put_array(vector.numpy())} for vector in torch.nn.functional.normalize(sums))
