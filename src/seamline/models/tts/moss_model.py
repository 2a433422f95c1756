"""The calls that MOSS-TTS's own processor and model take."""

import warnings
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from seamline.engine import model_cache
from seamline.errors import ServiceError
from seamline.models.loading import check_code_is_pinned, code_lock, loading, own_class, pretrained
from seamline.models.location import Located
from seamline.models.tts.backend import Audio, Request, Speech

FRAMES_PER_SECOND = 12.5


class Loaded:
    def __init__(self, model: Any, processor: Any, device: str) -> None:
        self.model, self.processor, self.device = model, processor, device
        self._peft: Any = None
        self._names: dict[Located, str] = {}
        self._numbers = count()

    def adapt(self, scales: Mapping[Located, float]) -> None:
        """Hold exactly these adapters. Merging would corrupt the embeddings, which the heads share."""
        from peft.tuners.lora import LoraLayer

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Adapter .* was active")
            for adapter in self._names.keys() - scales.keys():
                self._peft.delete_adapter(self._names.pop(adapter))
        for adapter in scales:
            if adapter not in self._names:
                self._add(adapter)
        if not scales:
            return
        self._peft.base_model.set_adapter([self._names[adapter] for adapter in scales])
        for module in self.model.modules():
            if isinstance(module, LoraLayer):
                for adapter, scale in scales.items():
                    module.set_scale(self._names[adapter], scale)

    def _add(self, adapter: Located) -> None:
        from peft import PeftConfig, PeftModel

        name, folder = f"adapter{next(self._numbers)}", str((adapter.folder / adapter.patterns[0]).parent)
        try:
            config = PeftConfig.from_pretrained(folder)
            if config.peft_type != "LORA":
                raise ValueError("only a LoRA can be scaled")
            if config.bias != "none":
                raise ValueError("it replaces the model's own biases, which would outlast its take")
            if self._peft is None:
                self._peft = PeftModel(self.model, config, name)
            keys = self._peft.load_adapter(folder, name, torch_device=self.device)
            # peft itself carries on, with an adapter that does only part of its work or none.
            if strays := [*keys.unexpected_keys, *keys.missing_keys]:
                raise ValueError(f"{len(strays)} weights do not fit the model, such as {strays[0]}")
        except Exception as error:
            model_cache.release()  # the model may hold half of the adapter
            raise ServiceError(f"Cannot load the adapter {folder}: {error}") from error
        self._peft.eval()
        self._names[adapter] = name

    def speak(self, request: Request, context: Audio | None, settings: dict[str, Any]) -> Speech:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        # All but cuDNN's, which MOSS's makers report as broken under some versions of CUDA and torch.
        kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        try:
            with torch.no_grad(), sdpa_kernel(kernels):
                return self._speak(request, context, settings)
        except torch.OutOfMemoryError as error:
            raise ServiceError(
                "MOSS-TTS ran out of GPU memory. Finished takes are cached: free the GPU and run again."
            ) from error
        except ImportError as error:  # its code imports some libraries only when it first needs them
            raise ServiceError(f"The code of MOSS-TTS needs a library that is missing: {error}") from error

    def _speak(self, request: Request, context: Audio | None, settings: dict[str, Any]) -> Speech:
        import torch

        processor = self.processor
        codes = None
        if context is not None:
            codes = processor.encode_audios_from_wav([torch.from_numpy(context[0])], context[1])
        turns = [
            processor.build_user_message(
                text=request.text,
                instruction=request.caption,
                language=settings["language"],
                reference=codes if request.conditioning == "reference" else None,
            )
        ]
        if request.conditioning == "continuation":
            turns.append(processor.build_assistant_message(audio_codes_list=codes))
        batch = processor([turns], mode="continuation" if len(turns) > 1 else "generation")

        torch.manual_seed(request.seed)
        output = self.model.generate(
            input_ids=batch["input_ids"].to(self.device),
            attention_mask=batch["attention_mask"].to(self.device),
            max_new_frames=settings["max_frames"],
            do_sample=True,
            audio_temperature=settings["temperature"],
            audio_top_p=settings["top_p"],
            audio_top_k=settings["top_k"],
            audio_repetition_penalty=settings["repetition_penalty"],
        )
        message = processor.decode(output)[0]

        rate = int(processor.model_config.sampling_rate)
        if message is None or not message.audio_codes_list:
            return Speech(np.zeros(0, np.float32), rate, settings)
        # Despite its name this is the waveform, of the new audio alone, with a row for each channel.
        samples = torch.atleast_2d(message.audio_codes_list[0]).float().mean(0).cpu().numpy()
        cut_off = len(samples) / rate * FRAMES_PER_SECOND > settings["max_frames"] - 0.5
        return Speech(samples, rate, settings | {"reached_max_frames": cut_off})


@model_cache.for_one_step
def load(model: Located, codec: Located, precision: str, device: str) -> Loaded:
    import torch
    from transformers import AutoConfig, AutoModel

    for located in (model, codec):
        check_code_is_pinned(located)
    with loading(codec), code_lock():
        # Only a check: the processor loads the codec itself, and would fill missing weights at random.
        pretrained(AutoModel, codec, trust_remote_code=True)
    with loading(model, f"Its codec is {codec.model}."), code_lock():
        # AutoProcessor would add a `revision`, which this class hands to a constructor that refuses it.
        processor = own_class(model, "AutoProcessor").from_pretrained(
            str(model.folder), trust_remote_code=True, codec_path=str(codec.folder)
        )
        processor.audio_tokenizer = processor.audio_tokenizer.to(device).eval()
        if hasattr(processor.audio_tokenizer, "set_attention_implementation"):
            processor.audio_tokenizer.set_attention_implementation("sdpa")
        # The model fails under flash attention, and reads its own two keys, not the usual argument.
        config = AutoConfig.from_pretrained(model.folder, trust_remote_code=True)
        config.attn_implementation = config.local_transformer_attn_implementation = "sdpa"
        network = pretrained(
            AutoModel,
            model,
            config=config,
            trust_remote_code=True,
            dtype=getattr(torch, precision),
            attn_implementation="sdpa",
        )
        return Loaded(network.to(device), processor, device)
