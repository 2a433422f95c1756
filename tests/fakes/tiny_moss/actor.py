"""A config, a processor and a model that load as MOSS-TTS-Local v1.5's do, and refuse what those refuse."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import torch
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    BatchFeature,
    PreTrainedConfig,
    PreTrainedModel,
    ProcessorMixin,
)

# In the first of a row's 13 columns: a byte of the prompt, or whose audio the other 12 hold.
USER_AUDIO, ASSISTANT_AUDIO = 256, 257
FLASH = "flash_attention_2"


def _expect(condition, message):
    if not condition:
        raise ValueError(message)


def _record(suffix, entry):
    with Path(os.environ["TINY_MOSS_LOG"] + suffix).open("a") as log:
        log.write(json.dumps(entry | {"pid": os.getpid()}) + "\n")


class Config(PreTrainedConfig):
    model_type = "tiny_moss_actor"

    def __init__(self, attn_implementation=FLASH, local_transformer_attn_implementation=None, **rest):
        self.sampling_rate = 48_000
        self.attn_implementation = attn_implementation
        self.local_transformer_attn_implementation = (
            local_transformer_attn_implementation or attn_implementation
        )
        super().__init__(**{"tie_word_embeddings": True} | rest)


class Processor(ProcessorMixin):
    def __init__(self, tokenizer, audio_tokenizer=None, model_config=None, **rest):
        super().__init__(tokenizer=tokenizer, **rest)
        self.audio_tokenizer, self.model_config = audio_tokenizer, model_config

    @classmethod
    def from_pretrained(cls, folder, *, codec_path, trust_remote_code=True, _from_auto=None, **rest):
        """As in the real one, what it does not know goes on to every loader, and to the constructor."""
        options = rest | {"trust_remote_code": trust_remote_code}
        config = AutoConfig.from_pretrained(folder, **options)
        tokenizer = AutoTokenizer.from_pretrained(folder, **options)
        return cls(tokenizer, AutoModel.from_pretrained(codec_path, **options), config, **rest)

    @staticmethod
    def build_user_message(text=None, reference=None, instruction=None, tokens=None, language=None):
        said = {"text": text, "instruction": instruction, "language": language}
        return said | {"role": "user", "audio": reference}

    @staticmethod
    def build_assistant_message(audio_codes_list):
        return {"role": "assistant", "audio": audio_codes_list}

    def encode_audios_from_wav(self, wav_list, sampling_rate):
        _expect(sampling_rate == 48_000, "this stand-in cannot resample")
        codec = self.audio_tokenizer
        return [codec.encode(wav.unsqueeze(0).repeat(2, 1).to(codec.device)).cpu() for wav in wav_list]

    def __call__(self, conversations, *, mode="generation"):
        (turns,) = conversations
        roles = {"generation": ["user"], "continuation": ["user", "assistant"]}.get(mode)
        _expect([turn["role"] for turn in turns] == roles, f"the turns do not fit the mode {mode}")
        prompt = json.dumps({key: turns[0][key] for key in ("text", "instruction", "language")}).encode()
        rows = [torch.nn.functional.pad(torch.tensor(list(prompt))[:, None], (0, 12))]
        audio = turns[-1]["audio"] or []  # a continuation ignores the user's reference
        _expect(mode == "generation" or len(audio) < 2, "a continuation takes one piece of audio")
        for codes in audio:
            _expect(codes.ndim == 2 and codes.shape[1] == 12, "codes have the shape [T, 12]")
            slot = USER_AUDIO if mode == "generation" else ASSISTANT_AUDIO
            rows.append(torch.nn.functional.pad(codes, (1, 0), value=slot))
        ids = torch.cat(rows)[None]
        return BatchFeature({"input_ids": ids, "attention_mask": torch.ones(ids.shape[:2], dtype=torch.bool)})

    def decode(self, output):
        codec = self.audio_tokenizer
        return [
            SimpleNamespace(audio_codes_list=[codec.decode(codes.to(codec.device)).cpu()])
            if len(codes)
            else None
            for _, codes in output
        ]


class Actor(PreTrainedModel):
    config_class = Config
    _supports_sdpa = True

    def __init__(self, config):
        super().__init__(config)
        self._tied_weights_keys = {"head.weight": "embedding.weight"}
        self.attention = [config.attn_implementation, config.local_transformer_attn_implementation]
        self.proj = torch.nn.Linear(64, 64, bias=False)
        self.embedding = torch.nn.Embedding(2, 4)
        self.head = torch.nn.Linear(4, 2, bias=False)
        self.post_init()
        _record(".loads", {})

    def get_input_embeddings(self):
        return self.embedding

    def tie_weights(self, *_, **__):
        """The real one also leaves alone the `missing_keys` that transformers hands it."""
        self.head.weight = self.embedding.weight

    @torch.inference_mode()
    def generate(self, input_ids, attention_mask=None, *, max_new_frames, do_sample=True, **sampling):
        if FLASH in self.attention:
            raise ImportError("No module named 'flash_attn'")
        # The real one would drop another name without a word.
        known = {f"audio_{name}" for name in ("temperature", "top_p", "top_k", "repetition_penalty")}
        _expect(sampling.keys() <= known, f"unknown arguments {sampling.keys() - known}")
        _expect(input_ids.device == self.device, "the prompt is on another device")
        time.sleep(float(os.environ.get("TINY_MOSS_SECONDS", 0)))
        (rows,) = input_ids
        prompt = json.loads(bytes(rows[rows[:, 0] < USER_AUDIO, 0].tolist()))
        frames = min(max_new_frames, 52 + int(torch.randint(12, ())))
        # The real model sometimes gives no audio. This one does so on cue: always, or on an odd seed.
        if prompt["text"] == "Nothing." or (prompt["text"] == "Sometimes." and torch.initial_seed() % 2):
            frames = 0
        syllables = torch.sin(torch.arange(frames * 12) * (0.06 + 0.04 * torch.rand(()))) ** 2
        codes = (
            (syllables * (300 + 500 * torch.rand(())) + 8 * torch.rand(frames * 12)).long().reshape(-1, 12)
        )

        added = self.proj(torch.ones(64, dtype=self.dtype, device=self.device)).tolist()
        call = prompt | {
            "reference": rows[rows[:, 0] == USER_AUDIO, 1:].tolist(),
            "prefix": rows[rows[:, 0] == ASSISTANT_AUDIO, 1:].tolist(),
            "adapters": {
                name: round(x, 2) for name, x in zip(self.config.adapters, added, strict=False) if x
            },
            "adapters_held": len(getattr(self.proj, "lora_A", ())),
            "sampling": sampling | {"do_sample": do_sample, "max_new_frames": max_new_frames},
            "loaded_as": [str(self.dtype), *self.attention, self.training],
            "device": self.device.type,
            "cudnn_attention": torch.backends.cuda.cudnn_sdp_enabled(),
            "seed": torch.initial_seed(),
            "output": codes.tolist(),
        }
        _record("", call)
        return [(0, codes)]
