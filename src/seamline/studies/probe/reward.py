"""A reward for TRL's GRPOTrainer: `GRPOTrainer(model, reward_funcs=label_reward, train_dataset=...)`.

It needs only Python. `seamline probe` scores answers with this same code.
"""

import re
from collections.abc import Sequence
from typing import Any


def read_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The one choice that ends a clause of the reply. A list, a hedge or a denial is no answer."""
    reply = re.sub(r"<think>.*?(</think>|$)", "", reply, flags=re.S).casefold()
    by_spelling = {choice.casefold(): choice for choice in choices}
    options = "|".join(map(re.escape, sorted(by_spelling, key=len, reverse=True)))
    clauses = re.findall(
        rf"(\b(?:not|or|nor) )??(?<![\w-])({options})[ \t]*(?:$|[^\w\s'-]|['-]\B)", reply, re.M
    )
    named = {by_spelling[choice] for doubt, choice in clauses if not doubt}
    hedged = any(doubt == "or " for doubt, _ in clauses)
    return named.pop() if len(named) == 1 and not hedged else None


def label_reward(
    completions: Sequence[Any], answer: Sequence[str], choices: Sequence[Sequence[str]], **_: Any
) -> list[float]:
    """1 for the right label and 0 for anything else. `answer` and `choices` are columns of the dataset."""
    replies = [
        completion if isinstance(completion, str) else completion[-1].get("content") or ""
        for completion in completions
    ]
    return [
        float(read_choice(reply, options) == right)
        for reply, right, options in zip(replies, answer, choices, strict=True)
    ]
