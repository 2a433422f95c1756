"""A LoRA adapter's folder: peft's two files, and `seamline.json`, which says what it was trained on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from seamline.errors import InputError, refuse_newer, require
from seamline.io.canonical import file_sha256, sha256, to_readable_json
from seamline.models.loading import loading, read_config
from seamline.models.location import Located, is_folder, locate, locate_transformers
from seamline.settings import Settings, validated

FORMAT_VERSION = 1
RECORD, CONFIG, WEIGHTS = "seamline.json", "adapter_config.json", "adapter_model.safetensors"
_BASE = "base_model_name_or_path"


class BasePin(Settings):
    model: str
    revision: str | None = None
    files: dict[str, str] | None = None


class AdapterRecord(Settings):
    format: Literal["seamline-adapter"] = "seamline-adapter"
    format_version: int = FORMAT_VERSION
    base: BasePin
    weights_sha256: str
    release_digest: str
    label: str
    choices: list[str]
    condition: str
    speakers: list[str]  # that it was trained or validated on, as hashes
    training: dict[str, Any]


@dataclass(frozen=True)
class Adapter:
    located: Located
    base: Located

    @property
    def record(self) -> AdapterRecord:
        return _read_record(self.located)

    def pin(self) -> dict[str, Any]:
        return self.located.pin() | {"base": self.base.pin()}


def adapter_files(base: Located, lora: dict[str, Any], weights: bytes, **facts: Any) -> dict[str, bytes]:
    record = AdapterRecord(base=BasePin(**base.pin()), weights_sha256=sha256(weights), **facts)
    return {
        WEIGHTS: weights,
        CONFIG: to_readable_json(lora | {_BASE: base.model, "revision": base.commit}),
        RECORD: to_readable_json(record.model_dump(exclude_none=True)),
    }


def locate_adapter(model: str, revision: str | None) -> Adapter:
    require("peft", "train", "A trained adapter")
    located = locate(model, revision, (RECORD, CONFIG, WEIGHTS))
    record = _read_record(located)
    if file_sha256(located.folder / WEIGHTS) != record.weights_sha256:
        raise InputError(f"{WEIGHTS} of {model} is not the one that its {RECORD} describes.")
    if record.base.revision:
        return Adapter(located, locate_transformers(record.base.model, record.base.revision))

    named = str(read_config(located, CONFIG).get(_BASE))
    folder = named if is_folder(named) else str(located.folder / named)
    base = locate_transformers(folder, None) if Path(folder).is_dir() else None
    if base is None or dict(base.files) != record.base.files:
        raise InputError(
            f"{model} was trained on the folder {record.base.model}, and {folder} "
            f"{'holds other files' if base else 'does not exist'}. Set `{_BASE}` in its {CONFIG} to where "
            "that model is now."
        )
    return Adapter(located, base)


def _read_record(located: Located) -> AdapterRecord:
    data = read_config(located, RECORD)
    refuse_newer(located.model, data.get("format_version"), FORMAT_VERSION)
    return validated(AdapterRecord, data, located.folder / RECORD)


def lora_weights(model: Any) -> dict[str, Any]:
    from peft import get_peft_model_state_dict

    # Left to decide on the embeddings, peft may ask the Hub.
    return dict(get_peft_model_state_dict(model, save_embedding_layers=False))


def set_weights(model: Any, weights: bytes) -> None:
    """peft would pass over a weight that has no place, and leave a place without one at zero."""
    from peft import set_peft_model_state_dict
    from safetensors.torch import load

    tensors = load(weights)
    if odd := sorted(tensors.keys() ^ lora_weights(model).keys()):
        raise ValueError(f"its weights and its {CONFIG} disagree on {odd[0]}")
    set_peft_model_state_dict(model, tensors)


def merged(model: Any, adapter: Located) -> Any:
    from peft import LoraConfig, get_peft_model

    with loading(adapter):
        wrapped = get_peft_model(model, LoraConfig(**read_config(adapter, CONFIG) | {_BASE: None}))
        set_weights(wrapped, (adapter.folder / WEIGHTS).read_bytes())
        return wrapped.merge_and_unload().eval()
