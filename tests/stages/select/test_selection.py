import random
from collections import Counter
from itertools import combinations
from statistics import fmean, pstdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seamline.stages.select.proxy import proxies
from seamline.stages.select.strata import choose, quantile_buckets, shares

cells = st.dictionaries(
    st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), st.integers(1, 4), min_size=2, max_size=11
)


def squares(taken, axis):
    totals = Counter()
    for cell, share in taken.items():
        totals[cell[axis]] += share
    return sum(total**2 for total in totals.values())


def test_the_proxy_is_the_weighted_z_scores():
    similarity, sizes = [0.9, 0.1, 0.5, 0.7], [3.0, 1.0, 2.0]
    columns = {"spk_sim": similarity, "d_tempo": [-3.0, 1.0, None, 2.0], "level_db": [0.1, -0.1, 0.1, 0.1]}
    z = [(size - fmean(sizes)) / pstdev(sizes) for size in sizes]
    expected = [
        2 * (value - fmean(similarity)) / pstdev(similarity) - 0.7 * tempo
        for value, tempo in zip(similarity, [z[0], z[1], 0, z[2]], strict=True)
    ]
    assert proxies(columns, {"spk_sim": 2, "d_tempo": -0.7, "level_db": -0.6})[0] == pytest.approx(expected)


def test_buckets_rank_by_rounded_value_then_uid():
    values = [1 + 1e-12, 1.0, 0.0, 5.0, 4.0]
    assert quantile_buckets(["a", "b", "c", "d", "e"], values, 5) == [1, 2, 0, 4, 3]
    assert quantile_buckets(["a", "b", "c", "d", "e"], values, 2) == [0, 0, 0, 1, 1]


@settings(max_examples=400)
@given(cells, st.data())
def test_no_other_last_turn_is_more_even(sizes, data):
    count = data.draw(st.integers(1, sum(sizes.values()) - 1))
    taken = shares(sizes, count, data.draw(st.integers(0, 9)))
    assert sum(taken.values()) == count
    turns = max(t for t in range(5) if sum(min(size, t) for size in sizes.values()) <= count)
    whole = {cell: min(size, turns) for cell, size in sizes.items()}
    rivals = [
        {cell: share + (cell in extra) for cell, share in whole.items()}
        for extra in combinations(
            [cell for cell in sizes if sizes[cell] > turns], count - sum(whole.values())
        )
    ]
    assert taken in rivals
    assert squares(taken, 0) + squares(taken, 1) == min(squares(r, 0) + squares(r, 1) for r in rivals)


@given(st.integers(1, 9), st.integers(1, 6), st.integers(1, 100), st.integers(0, 99))
def test_full_cells_give_even_totals_in_any_row_order(tasks, buckets, count, seed):
    rows = [(f"u{t}-{b}-{n}", f"t{t}", b) for t in range(tasks) for b in range(buckets) for n in range(101)]
    picked = []
    for order in (rows, random.Random(seed).sample(rows, len(rows))):
        chosen = choose(*zip(*order, strict=True), count, seed)
        picked.append({row for row, selected in zip(order, chosen, strict=True) if selected})
    assert picked[0] == picked[1]
    assert len(picked[0]) == count
    for axis, kinds in ((1, tasks), (2, buckets)):
        assert set(Counter(row[axis] for row in picked[0]).values()) <= {count // kinds, -(-count // kinds)}
