import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seamline.builders.recipe import Recipe, load_recipe
from seamline.errors import InputError
from seamline.io.tables.yaml_file import read_yaml, to_yaml
from support import ROOT

CLEAN = "name: demo\nlicense: cc-by-4.0\nsource:\n  kind: pairs\n  path: a/pairs.csv\n  license: mit\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
scalars = (
    st.none() | st.booleans() | st.integers(-9, 10**9) | st.text(st.characters(codec="utf-8"), max_size=8)
)
keys = st.sampled_from(["kind", "path", "count", "by", "weights", "model", "license", "x", "test"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3)
)


def load(tmp_path, text):
    (tmp_path / "recipe.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recipe(tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("a/pairs", "a\\pairs"),
        CLEAN.replace("cc-by-4.0", "CC BY 4.0").replace("kind: pairs", "Kind: Pairs").replace("name", "Name"),
        "# My recipe\n---\n" + CLEAN + "embed:\nselect:\nbuilder: Transitions\n",
    ],
)
def test_every_way_of_saving_gives_the_same_recipe(tmp_path, text):
    assert dict(load(tmp_path, text)) == dict(load(tmp_path, CLEAN))


@pytest.mark.parametrize("name", ["007", "no", "1.10", "2026-01-02", "1e3", "12"])
def test_names_stay_text(tmp_path, name):
    assert load(tmp_path, CLEAN.replace("demo", name)).name == name


def test_all_faults_are_named_at_once(tmp_path):
    with pytest.raises(InputError) as caught:
        load(tmp_path, CLEAN.replace("  license: mit\n", "") + "selct: {}\njoin: {peek: 1, loudest: 2}\n")
    assert sorted(caught.value.problems) == [
        "join.loudest: should be less than or equal to 1, not 2",
        "join.peek: unknown key; did you mean peak?",
        "selct: unknown key; did you mean select?",
        "source.license: is required: give the licence's id, such as cc-by-4.0, or say `unknown`",
    ]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("name: again", "line 7 is not valid YAML: the key 'name' is given twice"),
        ("select:\n\tcount: 1", "a tab"),
        ('card: "C:\\Users\\x"', "single quotes"),
        ("split:\n  test: 0,2", "write a decimal point"),
        ("select: {weights: {step_max: 1}}", "circular"),
        ("select: {weights: {judge_score: 1}}", "circular"),
        ("select: {by: durA}", "only for `builder: clips`"),
        ("version: 2", "reads recipes of version 1"),
        ("card: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("card: &loop [*loop]", "exceeds the limit"),
        pytest.param(BOMB, "exceeds the limit", id="aliases"),
        pytest.param("card: " + "[" * 50_000, "exceeds the limit", id="deep"),
        pytest.param("#" * 2**20, "larger than the limit", id="large"),
    ],
)
def test_faults_are_explained(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, CLEAN + more)


@given(st.dictionaries(st.sampled_from(list(Recipe.model_fields)), values, max_size=4))
def test_any_values_are_a_recipe_or_a_clear_error(tmp_path, changes):
    clean = {"name": "a", "license": "mit", "source": {"kind": "pairs", "path": "p", "license": "mit"}}
    with contextlib.suppress(InputError):
        assert isinstance(load(tmp_path, to_yaml(clean | changes)), Recipe)


@given(values | st.floats(allow_nan=False, allow_infinity=False))
def test_what_we_write_reads_back(tmp_path, value):
    (tmp_path / "a.yaml").write_bytes(to_yaml({"key": value}))
    assert read_yaml(tmp_path / "a.yaml") == {"key": value}


@pytest.mark.parametrize("name", ["demo", "acting-transitions", "cue-study", "distil-delivery"])
def test_the_ready_recipes_are_valid(name):
    assert load_recipe(ROOT / f"builders/{name}.yaml").name
