"""Build speech datasets that anyone can load and check.

The names in `__all__` are the whole public API. Every submodule is private.
"""

from importlib import import_module
from typing import Any

from seamline.errors import CheckFailed, InputError, SeamlineError, ServiceError

# Loaded on first use, so that `import seamline` and `seamline --help` stay quick.
_HOMES = {
    "Field": "fields",
    "audit_dataset": "audit.run",
    "build": "builders.run",
    "check_judge": "studies.judge_check",
    "diff": "versions.diff",
    "distil_heads": "studies.heads.distil",
    "export": "release.export.run",
    "fit_detector": "seams.detector.scoring",
    "init": "builders.init",
    "join": "audio.assemble",
    "open_release": "release.reader",
    "probe": "studies.probe",
    "publish": "versions.publish.run",
    "rate": "pages.rating",
    "review": "builders.review",
    "scan": "seams.scan",
    "score": "seams.detector.scoring",
    "score_pairs": "seams.detector.scoring",
    "sign": "release.signing",
    "step": "stages.custom",
    "stitch": "seams.stitch",
    "train_heads": "studies.heads.train",
    "verify": "audit.verify",
}

__all__ = ["CheckFailed", "InputError", "SeamlineError", "ServiceError"]
__all__ += sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"seamline.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'seamline' has no attribute {name!r}")
