"""A head means something only on the encoder that it was trained on, and equal widths prove nothing."""

from dataclasses import dataclass, replace
from typing import Any

from seamline.errors import InputError
from seamline.models.encoders import ENCODERS, Encoder
from seamline.models.loading import check_remote_code
from seamline.models.location import downloaded_commit, is_folder, public_name
from seamline.stages.measure.embed import EmbedSettings, EncoderKeys


@dataclass(frozen=True)
class ExpectedEncoder:
    """The encoder that a head was trained on. A published head names a repository; ours, the very bytes."""

    head: str
    kind: str
    model: str
    commit: str | None = None
    files: dict[str, str] | None = None
    layer: int | None = None
    any_commit: bool = False

    def check(self, given: EncoderKeys) -> None:
        """Refuse a mismatched encoder, as far as that needs no download."""
        if given.kind not in (None, self.kind):
            raise self._refusal(f"a {given.kind} encoder")
        if given.layer not in (None, self.layer):
            raise self._refusal(f"layer {given.layer}")
        if self.files and not (given.model and is_folder(given.model)):
            raise InputError(
                f"{self.head} was trained on the encoder in {self.model}. Set `encoder.model` to it."
            )
        if given.model and not is_folder(given.model) and given.model.lower() != self.model.lower():
            raise self._refusal(given.model)
        if ENCODERS[self.kind].remote_code:
            check_remote_code(given.model or self.model, given.revision, given.trust_remote_code, "encoder")

    def find(self, given: EncoderKeys) -> tuple[Encoder, bool]:
        """The encoder, and whether only the recipe's word says that it is the right one."""
        self.check(given)
        model = given.model or self.model
        section: dict[str, Any] = {"kind": self.kind, "model": model, "layer": self.layer}
        section["revision"] = given.revision or self.commit
        encoder = EmbedSettings.model_construct(**given.model_dump() | section).encoder()
        encoder, located = replace(encoder, layer=self.layer), encoder.located
        if self.files:
            if dict(located.files) != self.files:
                raise self._refusal(f"{model}, whose files differ")
        elif located.commit:
            if located.commit != self.commit and not self.any_commit:
                raise self._refusal(f"its commit {located.commit}")
        elif commit := downloaded_commit(located):
            if commit != self.commit:
                raise self._refusal(f"{model}, which was downloaded at the commit {commit}")
        elif given.revision and given.revision == self.commit:
            return encoder, True
        else:
            raise self._refusal(
                f"{model}, a folder that does not say where it came from",
                f"If it is a copy of that encoder, say so with `revision: {self.commit}` in `encoder`."
                if self.commit
                else "",
            )
        return encoder, False

    def _refusal(self, given: str, remedy: str = "") -> InputError:
        wanted = self.model + (f" at {self.commit}" if self.commit else "")
        wanted += f", layer {self.layer}" if self.layer else ""
        return InputError(
            f"{self.head} was trained on the encoder {wanted}, and would give meaningless values on {given}. "
            + (remedy or "Give the head that encoder.")
        )

    def named(self, given: EncoderKeys) -> str:
        return public_name(given.model or self.model)
