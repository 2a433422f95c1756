"""The manual against the product: the guides are followed, and every link, command and flag exists."""

import re
import tomllib
from functools import cache

import pytest

import seamline
from guides import GUIDES, follow, steady
from support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "examples/README.md"]


def _prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def _links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", _prose(page)) if "://" not in link]


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_gives_the_output_that_it_shows(guide, tmp_path):
    shown = guide.read_text("utf-8")
    assert "```sh\nseamline " in shown
    assert steady(follow(guide, tmp_path)) == steady(shown), "run `make guides`, and read what it changed"


def test_the_readme_opens_with_its_commands_and_its_recipe_gives_what_it_says(tmp_path):
    readme = (ROOT / "README.md").read_text("utf-8")
    assert {"make demo", "make test"} <= set(re.findall(r"make \w+", "\n".join(readme.splitlines()[:12])))
    assert "seamline build starter.yaml" in readme
    assert steady(follow(ROOT / "README.md", tmp_path)) == steady(readme), "run `make guides`"


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in _links(ROOT / "README.md")}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def test_the_readme_names_every_extra_and_the_whole_public_api():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    named = set(re.findall(r"`(\w+)`", _prose(ROOT / "README.md").partition("## Extras")[2]))
    assert {*extras, *seamline.__all__} - named == set()


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        titles = re.findall(r"^#+ (.+)", _prose(page), re.M)
        return ["", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)]

    broken = []
    for page in PAGES:
        for link in _links(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_command_and_flag_exists():
    usage, unknown = cache(lambda command: cli(*command.split(), "--help")), []
    for page in PAGES:
        pattern = r"(?:^(?:\$ )?|`)seamline ((?:heads |judge )?[a-z]+)([^`#|\n]*)"
        for command, rest in re.findall(pattern, page.read_text("utf-8"), re.M):
            flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest)
            if usage(command).code or set(flags) - set(re.findall(r"--?[\w-]+", usage(command).out)):
                unknown.append(f"{page.name}: {command}{rest}")
    assert unknown == []


def test_the_manual_gives_figures_and_no_goals_of_ours():
    goals = r"just miss|(miss|meet|met|hit|short of|within)\w* (the|our|its) (target|goal|aim)|target of \d"
    assert [page.name for page in PAGES if re.search(goals, " ".join(_prose(page).split()), re.I)] == []
