import pytest

import planted
from seamline.builders.recipe import BUILDERS, load_recipe
from seamline.errors import InputError
from seamline.fields import Field
from seamline.pipeline.samples import REJECTION
from seamline.pipeline.stage import Stage
from seamline.sample_types import CLIPS
from support import write_recipe

DOUBLE = Field("double", "number", "Twice n.")


class Doubling(Stage):
    @classmethod
    def fields(cls, sample_type):
        return [DOUBLE]

    def reads(self):
        return ("n",)

    def run(self, samples, engine):
        out = self.output({DOUBLE: 2 * samples.numbers("n")})
        out.rejections = {place: "large: over 2" for place, n in enumerate(samples["n"]) if n > 2}
        return out


def numbers(theirs="other"):
    rows = [{"uid": f"u{n}", "n": n, theirs: "theirs"} for n in range(4)]
    return planted.table(CLIPS, rows, [Field(theirs, "string", "The user's.", role="source")]).rejecting(
        {1: "bad"}
    )


def test_values_and_rejections_reach_the_samples_that_the_stage_was_given():
    samples = planted.run(numbers(), Doubling)
    assert samples["double"] == [0, None, 4, 6]
    assert samples[REJECTION] == [None, "bad", None, "large: over 2"]


def test_a_column_that_no_declaration_foresaw_never_overwrites_a_users():
    with pytest.raises(InputError, match=r"source.drop`:\s.*Double"):
        planted.run(numbers("Double"), Doubling)


@pytest.mark.parametrize("method", ["reads", "writes"])
def test_a_stage_is_held_to_its_declaration(method):
    with pytest.raises((KeyError, ValueError), match=f"does not declare that it {method}"):
        planted.run(numbers(), type("Sly", (Doubling,), {method: lambda self: []}))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"split": {"by": "durCat"}}, "`split` cannot use durCat: it comes from `join`, which runs later"),
        ({"select": {"weights": {"werA": 1}}}, "cannot use werA: it needs `gates.fidelity` in the recipe"),
    ],
)
def test_a_column_that_is_not_there_yet_is_refused_before_any_work(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        load_recipe(write_recipe(tmp_path, **keys)).start().prepare()


def test_no_two_stages_share_a_key():
    for builder in BUILDERS.values():
        keys = [component.key for component in builder.components if component.key]
        assert len(keys) == len(set(keys))
