"""What every loader shares: one clear error for a model that will not load, and no chatter."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seamline.engine import model_cache
from seamline.errors import InputError, SeamlineError, ServiceError
from seamline.models.location import Located, is_commit, is_folder


@contextmanager
def loading(located: Located, alternatives: str = "") -> Iterator[None]:
    """Around a library's loading call, which can raise anything on damaged or foreign files."""
    try:
        with (
            model_cache.lock
        ):  # transformers changes torch's defaults while it loads, and draws from its generator
            yield
    except SeamlineError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".")
        message = f"Cannot load the model {located.model} ({type(error).__name__}: {cause}). {alternatives}"
        raise ServiceError(message.strip()) from error


def quiet_transformers() -> None:
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def read_config(located: Located, name: str = "config.json") -> dict[str, Any]:
    with loading(located):
        return dict(json.loads((located.folder / name).read_bytes()))


def check_remote_code(model: str, revision: str | None, trusted: bool, section: str) -> None:
    """A model's own code runs only where the recipe says so, and only if it cannot change afterwards."""
    problems = []
    if not trusted:
        problems.append(f"read that code, then set `trust_remote_code: true` in `{section}`")
    if not is_folder(model) and not is_commit(revision):
        problems.append(f"set `revision` in `{section}` to the 40-character commit that you read")
    if problems:
        raise InputError(f"The model {model} runs Python code of its own. To allow that:", problems)


def check_code_is_pinned(located: Located) -> None:
    """transformers lets `auto_map` name code in another repository, which our pin would not cover."""
    for path in sorted(located.folder.glob("*config.json")):
        if "--" in json.dumps(read_config(located, path.name).get("auto_map")):
            raise InputError(
                f"{path.name} of the model {located.model} takes code from another repository, which its pin "
                "does not cover. Copy the model and that code into one folder, and point `auto_map` there."
            )


def own_class(located: Located, role: str) -> Any:
    """The class that a model's `auto_map` names for a role, such as AutoProcessor."""
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    for name in ("processor_config.json", "preprocessor_config.json", "tokenizer_config.json", "config.json"):
        named = (located.folder / name).is_file() and read_config(located, name).get("auto_map")
        if named and role in named:
            return get_class_from_dynamic_module(named[role], located.folder, local_files_only=True)
    raise ValueError(f"no `auto_map` in its settings names a class for {role}")


def code_lock() -> Any:
    """transformers copies a model's code in place, where another worker could import half of it."""
    from filelock import FileLock
    from transformers.utils import HF_MODULES_CACHE

    Path(HF_MODULES_CACHE).mkdir(parents=True, exist_ok=True)
    return FileLock(Path(HF_MODULES_CACHE, "seamline.lock"))


def pretrained(model_class: Any, located: Located, **options: Any) -> Any:
    """Load a transformers model. Left alone, the library fills missing weights with random ones."""
    quiet_transformers()
    model, report = model_class.from_pretrained(
        located.folder, local_files_only=True, output_loading_info=True, **options
    )
    absent = set(report["missing_keys"])
    # A model that ties its heads in code of its own has them reported as missing all the same.
    tied = {
        head
        for head, source in model.all_tied_weights_keys.items()
        if head in absent
        and source not in absent
        and model.get_parameter(head) is model.get_parameter(source)
    }
    if missing := sorted(absent - tied):
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return model.eval()
