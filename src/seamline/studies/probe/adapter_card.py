"""An adapter's model card."""

from collections.abc import Sequence
from typing import Any

from seamline.io.markup import code, markdown, table
from seamline.io.tables.yaml_file import to_yaml
from seamline.licenses import HUB_LICENSES
from seamline.models.chat.lessons import SETTINGS
from seamline.models.location import Located
from seamline.release.reader import Release
from seamline.studies.probe.conditions import HEAD, OWN
from seamline.studies.probe.curriculum import Curriculum
from seamline.studies.probe.summary import phase_cells


def card(
    release: Release, curriculum: Curriculum, base: Located, condition: str, phases: Sequence[dict[str, Any]]
) -> str:
    provenance, wording, record = release.provenance, curriculum.study.wording, curriculum.record
    header = {
        "license": provenance["license"] if provenance["license"] in HUB_LICENSES else "other",
        "library_name": "peft",
        "pipeline_tag": "text-generation",
        "tags": ["seamline", "lora"],
    } | ({"base_model": base.model} if base.commit else {})
    shown = (
        "It was shown each clip's own delivery cues."
        if condition == OWN
        else "**It is a control.** It was shown other clips' cues, which say nothing of the answer."
    )
    head = " and some that add a voice classifier's guess" if HEAD in curriculum.study.conditions else ""
    taught, validation = (
        f"{part['clips']} clips of {len(part['speakers'])} speaker{'s' * (len(part['speakers']) > 1)}"
        for part in (record["taught"], record["validation"])
    )
    paragraphs = [
        f"---\n{to_yaml(header).decode()}---",
        f"# An adapter for {markdown(wording.column)}, trained with {condition}",
        f"A LoRA of rank {SETTINGS['rank']} on {base.described()}, whose licence applies too. It answers "
        f"“{markdown(wording.question)}” with one of {', '.join(map(code, wording.choices))}. {shown}",
        "## Data",
        f"It learnt from {taught} in the release {code(provenance['name'])}, whose digest is "
        f"`{release.digest}`. That release's card says where the labels came from. Its sources:",
        "\n".join(
            f"- {markdown(source.get('name', 'source'))}, licence {code(source.get('license'))}"
            + (f": {markdown(source['credit'])}" if source.get("credit") else "")
            for source in provenance["sources"]
        ),
        "## Training",
        table(("Phase", "Steps", "Reward at its end", "Validation accuracy"), map(phase_cells, phases)),
        f"Validation is on another {validation}. A warm start also holds some prompts that state the "
        f"label{head}. These weights end the last phase above. They were written before any held-out speaker "
        "was asked about: those results are in the probe's `RESULTS.md`.",
        "## Use",
        "Give this folder, or its Hub id, to `seamline probe --model`, or to peft's "
        "`PeftModel.from_pretrained`. It knows one corpus: use it to test cues, not to judge people.",
    ]
    return "\n\n".join(paragraphs) + "\n"
