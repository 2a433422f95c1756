"""What publishing a release means for those that the repository holds already."""

from functools import partial

from seamline.errors import CheckFailed, InputError
from seamline.release.verify.opening import Opened, open_small
from seamline.services.hub.calls import hub_call
from seamline.services.hub.remote import HubRepo
from seamline.versions.moves import Move, excluded_in, moves
from seamline.versions.storage import exclusions_of

_MOST_NAMED = 5


def against_head(release: Opened, repo: HubRepo, head: str) -> tuple[list[Move], list[str]]:
    """What would change split, and the warnings that this calls for."""
    address = f"hf://datasets/{repo.name}@{head}"
    try:
        found = moves(open_small(address), release)
    except (CheckFailed, InputError) as error:
        return [], [f"The splits were not compared with those of the head: {error.message}"]
    if not found:
        return [], []
    samples = sum(each.column == "uid" for each in found)
    named = "; ".join(map(str, found[:_MOST_NAMED])) + ("; and more" if len(found) > _MOST_NAMED else "")
    return found, [
        f"{samples} samples and {len(found) - samples} groups would change split ({named}), so figures on "
        f"the two versions will not compare. To keep the splits, add `previous: {address}` to the recipe "
        "and build again."
    ]


def still_served(release: Opened, repo: HubRepo, has_history: bool) -> tuple[dict[str, int], list[str]]:
    """How many excluded samples each tag, other branch and pull request holds, and the warnings for that."""
    if not (exclusions := exclusions_of(release)).rules:
        return {}, []
    ask = partial(repo.api.list_repo_refs, repo.name, repo_type="dataset", include_pull_requests=True)
    refs = hub_call(f"list the tags of {repo.name}", ask)
    named = [each.name for each in (*refs.tags, *refs.branches) if each.name != "main"]
    served, warnings = {}, []
    for name in sorted(named) + [each.ref for each in refs.pull_requests]:
        try:
            tagged = open_small(f"hf://datasets/{repo.name}@{repo.commit(name)}")
        except (CheckFailed, InputError):
            warnings.append(f"{name} is no readable release, so it was not searched for excluded samples.")
            continue
        if count := len(excluded_in(tagged, exclusions, listen=False)):
            served[name] = count
    where = ", ".join(f"{name} ({count})" for name, count in served.items())
    if not (served or has_history):
        return served, warnings
    warnings.append(
        (f"These tags still serve excluded samples: {where}. " if served else "")
        + f"An earlier commit of {repo.name} serves all that it ever held, until its history is removed: "
        'see "Withdrawing from the Hub" in docs/publish.md.'
    )
    return served, warnings
