"""Run a Piper voice so that a seed fixes the take, and so that we know where each text ends in it.

Piper's own call draws noise inside the graph, from a generator that only reloading the voice resets, and
speaks each sentence on its own. Here the noise is an input, and a take is one pass of the model.
"""

import json
import os
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from seamline.errors import ServiceError
from seamline.models.tts.backend import Request, Speech

# A minute of speech takes this many draws. A longer take reads them again, on other channels.
_DRAWS = 1_048_573


def _seedable(path: Path) -> bytes:
    """The graph with an input for each source of noise, and the phonemes' lengths as a second output."""
    import onnx
    from onnx import TensorProto, helper

    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for name, value in {"seed.zero": 0, "seed.one": 1, "seed.draws": _DRAWS}.items():
        graph.initializer.append(helper.make_tensor(name, TensorProto.INT64, [], [value]))
    nodes = []
    for index, node in enumerate(graph.node):
        if node.op_type != "RandomNormalLike":
            nodes.append(node)
            continue
        noise = f"seed.noise{index}"
        graph.input.append(helper.make_tensor_value_info(noise, TensorProto.FLOAT, [_DRAWS]))
        nodes += [
            helper.make_node("Size", node.input, [f"{noise}.size"]),
            helper.make_node("Shape", node.input, [f"{noise}.shape"]),
            helper.make_node("Range", ["seed.zero", f"{noise}.size", "seed.one"], [f"{noise}.count"]),
            helper.make_node("Mod", [f"{noise}.count", "seed.draws"], [f"{noise}.index"]),
            helper.make_node("Gather", [noise, f"{noise}.index"], [f"{noise}.flat"]),
            helper.make_node("Reshape", [f"{noise}.flat", f"{noise}.shape"], node.output),
        ]
    lengths = [node.output[0] for node in nodes if node.op_type == "Ceil"]
    if len(lengths) != 1 or any(node.op_type.startswith("Random") for node in nodes):
        raise ValueError("it is not laid out as Piper exports a voice")
    del graph.node[:]
    graph.node.extend(nodes)
    del graph.output[1:]
    graph.output.append(onnx.ValueInfoProto(name=lengths[0]))
    return bytes(model.SerializeToString())


@lru_cache(maxsize=6)
def _load(path: Path, _changed: int) -> Any:
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False  # or each voice would keep the memory of its longest take
    # onnxruntime ignores this variable, by which the workers share the cores.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
    try:
        config = PiperConfig.from_dict(json.loads(path.with_suffix(".onnx.json").read_bytes()))
        session = onnxruntime.InferenceSession(_seedable(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # protobuf and onnxruntime raise their own kinds
        raise ServiceError(f"Cannot load the Piper voice {path}: {error!r}. Download it again.") from error
    return PiperVoice(session, config)


def speak(path: Path, request: Request, noise_scale: float | None, noise_w_scale: float | None) -> Speech:
    voice = _load(path, path.stat().st_mtime_ns)
    config = voice.config
    settings = {
        "noise_scale": config.noise_scale if noise_scale is None else noise_scale,
        "length_scale": config.length_scale / request.pace,
        "noise_w_scale": config.noise_w_scale if noise_w_scale is None else noise_w_scale,
    }
    texts = [
        [phoneme for sentence in voice.phonemize(text) for phoneme in (*sentence, " ")]
        for text in request.texts
    ]
    if not all(any(map(str.isalpha, text)) for text in texts):
        return Speech(np.zeros(0, np.float32), config.sample_rate, settings)
    phonemes = [phoneme for text in texts for phoneme in text]
    ids = voice.phonemes_to_ids(phonemes[:-1])

    feed = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(list(settings.values()), np.float32),
    }
    if config.num_speakers > 1:
        feed["sid"] = np.array([config.default_speaker_id], np.int64)
        settings["speaker_id"] = config.default_speaker_id
    random = np.random.default_rng(request.seed)
    for node in voice.session.get_inputs():
        if node.name.startswith("seed.noise"):
            feed[node.name] = random.standard_normal(_DRAWS, np.float32)
    audio, frames = (output.reshape(-1) for output in voice.session.run(None, feed))
    starts = np.concatenate([[0], np.cumsum(frames)]) * len(audio) / frames.sum()

    def start_of(phoneme: int) -> int:
        return int(starts[len(voice.phonemes_to_ids(phonemes[:phoneme])) - 1])

    # The model spreads a pause over the punctuation, the space and the next text's first phoneme.
    gaps = []
    for end in accumulate(map(len, texts[:-1])):
        last = max(index for index in range(end) if phonemes[index].isalpha())
        gaps.append((start_of(last + 1), start_of(end + 1)))
    return Speech(audio, config.sample_rate, settings, tuple(gaps))
