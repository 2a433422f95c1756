"""How likely a model finds given answers, with every beginning that they share computed once.

The sequences are laid out as a tree in one row, where a token attends to its ancestors alone. A prompt's
choices, its other orders of them, and a GRPO group then cost little more than the prompt itself.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

Tokens = tuple[int, ...]
Pair = tuple[Tokens, Tokens]  # a prompt and an answer

# These mix tokens by attention alone, and obey a given mask and positions. Others get one sequence a pass.
TREE_MODELS = ("gemma2", "gemma3_text", "gpt2", "llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3")
_FULL_TREE = 400  # tokens; attention costs the square of this


def prompt_tokens(tokenizer: Any, prompt: str) -> Tokens:
    messages = [{"role": "user", "content": prompt}]
    return tuple(
        tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_dict=False
        )
    )


def spellings(tokenizer: Any, choices: Sequence[str]) -> dict[Tokens, str]:
    """Each choice as written and with a capital. One that is the beginning of another must end the reply."""
    found = {
        tuple(tokenizer.encode(spelling, add_special_tokens=False)): choice
        for choice in choices
        for spelling in (choice, choice[:1].upper() + choice[1:])
    }
    beginnings = {tokens[:length] for tokens in found for length in range(len(tokens))}
    return {
        (*tokens, tokenizer.eos_token_id) if tokens in beginnings else tokens: choice
        for tokens, choice in found.items()
    }


def answer_odds(model: Any, prompts: Sequence[Tokens], answers: Sequence[Tokens]) -> np.ndarray:
    """For each prompt, the probability of each answer, given that the reply is one of them."""
    import torch

    with torch.no_grad():
        scored = score(model, [(prompt, answer) for prompt in prompts for answer in answers])
    totals = torch.stack([token_scores[:, 0].sum() for token_scores in scored]).view(
        len(prompts), len(answers)
    )
    return np.asarray(totals.cpu().double().softmax(1).numpy())


def likeliest(model: Any, tokenizer: Any, prompts: Sequence[str], choices: Sequence[str]) -> list[str]:
    spelled = spellings(tokenizer, choices)
    odds = answer_odds(model, [prompt_tokens(tokenizer, prompt) for prompt in prompts], list(spelled))
    belongs = np.array([[choice == other for other in choices] for choice in spelled.values()])
    return [choices[index] for index in (odds @ belongs).argmax(axis=1)]


def score(model: Any, pairs: Sequence[Pair]) -> list[Any]:
    """A tensor for each pair, with a row for each token of its answer: log-probability and entropy."""
    longest = max(len(prompt) + len(answer) for prompt, answer in pairs)
    window = getattr(model.config, "sliding_window", None) or longest
    branching = model.config.model_type in TREE_MODELS and longest <= window
    scored: dict[Pair, Any] = {}
    for tree in _trees(sorted(set(pairs)), branching):
        scored |= tree.score(model, branching)
    return [scored[pair] for pair in pairs]


class _Tree:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}  # a parent's place and a token -> the token's place
        self.before: dict[Pair, list[int]] = {}  # the places that predict each token of the answer

    def add(self, pair: Pair) -> None:
        prompt, answer = pair
        path = [-1]
        for token in prompt + answer[:-1]:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        self.before[pair] = path[len(prompt) :]

    def score(self, model: Any, branching: bool) -> dict[Pair, Any]:
        import torch

        wanted = sorted({place for places in self.before.values() for place in places})
        tokens = torch.tensor([[token for _, token in self.nodes]], device=model.device)
        if branching:
            sees = np.eye(len(self.nodes), dtype=bool)
            for (parent, _), place in self.nodes.items():
                if parent >= 0:
                    sees[place] |= sees[parent]
            mask = torch.from_numpy(~sees).to(model.device, model.dtype) * torch.finfo(model.dtype).min
            logits = model(
                input_ids=tokens,
                attention_mask=mask[None, None],
                position_ids=torch.from_numpy(sees.sum(axis=1) - 1).to(model.device)[None],
                logits_to_keep=torch.tensor(wanted, device=model.device),
                use_cache=False,
            ).logits[0]
        else:
            logits = model(input_ids=tokens, use_cache=False).logits[0, wanted]
        logps = logits.float().log_softmax(1)
        entropy = torch.special.entr(logps.detach().exp()).sum(1)
        rows = {pair: [wanted.index(place) for place in places] for pair, places in self.before.items()}
        return {pair: torch.stack([logps[at, list(pair[1])], entropy[at]], 1) for pair, at in rows.items()}


def _trees(pairs: Sequence[Pair], branching: bool) -> Iterator[_Tree]:
    tree, last = _Tree(), pairs[0]
    for prompt, answer in pairs:
        if branching:
            fits = prompt == last[0] or len(tree.nodes) < _FULL_TREE
        else:
            fits = (prompt, answer[:-1]) == (last[0], last[1][:-1])
        if not fits:
            yield tree
            tree = _Tree()
        tree.add(last := (prompt, answer))
    yield tree
