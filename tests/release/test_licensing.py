import pytest

from seamline.release.licensing import conflict, count_licenses, keeps_conditions, license_problems


@pytest.mark.parametrize(
    ("source", "release", "allowed"),
    [
        ("public-domain", "cc-by-nc-4.0", True),
        ("cc0-1.0", "other", True),
        ("cc-by-4.0", "cc-by-4.0", True),
        ("cc-by-4.0", "cc-by-nc-sa-4.0", True),
        ("cc-by-4.0", "cc0-1.0", False),
        ("mit", "public-domain", False),
        ("cc-by-nc-4.0", "cc-by-nc-sa-4.0", True),
        ("cc-by-nc-4.0", "cc-by-4.0", False),
        ("cc-by-nc-4.0", "ncsa", False),
        ("cc-by-sa-3.0", "cc-by-sa-4.0", True),
        ("cc-by-sa-4.0", "cc-by-sa-3.0", False),
        ("cc-by-sa-4.0", "cc-by-nc-sa-4.0", False),
        ("cc-by-nc-sa-4.0", "cc-by-nc-4.0", False),
        ("odbl", "odc-by", False),
        ("gpl-3.0", "apache-2.0", False),
        ("openrail", "mit", False),
        ("other", "other", True),
        ("other", "cc-by-4.0", False),
        ("cc-by-4.0", "other", False),
        ("unknown", "cc-by-4.0", False),
        ("cc-by-nd-4.0", "cc-by-nd-4.0", False),
    ],
)
def test_a_join_keeps_its_sources_conditions(source, release, allowed):
    assert (conflict(release, source, adapted=True) is None) == allowed


def test_whole_clips_may_keep_a_no_derivatives_licence():
    assert conflict("cc-by-nd-4.0", "cc-by-nd-4.0", adapted=False) is None
    assert conflict("cc-by-4.0", "cc-by-nd-4.0", adapted=False)


def test_an_unknown_licence_is_a_problem_on_either_side():
    sources = [{"name": "a", "license": "cc-by-sa-4.0"}, {"name": "b", "license": "unknown"}]
    assert license_problems("unknown", sources, adapted=True) == [
        "the release's licence is unknown",
        "the source b is unknown: nothing shows that it may be passed on",
    ]


def test_the_recipe_does_not_overrule_the_sources_own_card():
    source = {"name": "a", "license": "cc0-1.0", "declared_license": "cc-by-nc-4.0"}
    [problem] = license_problems("cc0-1.0", [source], adapted=False)
    assert "card that declares cc-by-nc-4.0" in problem


def test_a_stricter_licence_keeps_the_conditions_of_a_looser_one_and_not_the_reverse():
    assert keeps_conditions("cc-by-nc-4.0", of="cc-by-4.0")
    assert not keeps_conditions("cc-by-4.0", of="cc-by-nc-4.0")
    assert not keeps_conditions("cc-by-4.0", of="unknown")


def test_cells_are_counted_by_id_however_they_are_spelled():
    cells = [("CC BY-NC 4.0", 2), (" cc-by-nc-4.0", 1), (None, 5), ("", 1), ("ask me", 1)]
    assert count_licenses(cells) == {"cc-by-nc-4.0": 3, "ask me": 1}
