from itertools import pairwise, product

import numpy as np
import pytest

from seamline.seams.detector.chain import Choice


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_is_that_of_trying_every_chain(seed):
    chance = np.random.default_rng(seed)
    counts = chance.integers(1, 4, chance.integers(1, 6))
    takes, seams = (
        [chance.normal(size=count) for count in counts],
        [chance.normal(size=shape) for shape in pairwise(counts)],
    )

    def cost(chain):
        own = sum(costs[take] for costs, take in zip(takes, chain, strict=True))
        return own + sum(table[pair] for table, pair in zip(seams, pairwise(chain), strict=True))

    chains, choice = [list(chain) for chain in product(*map(range, counts))], Choice(takes, seams)
    assert choice.best == min(chains, key=cost)
    for part, count in enumerate(counts):
        for take in range(count):
            assert choice.through(part, take) == min(
                (chain for chain in chains if chain[part] == take), key=cost
            )
