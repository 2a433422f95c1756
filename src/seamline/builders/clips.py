"""The clips builder: single utterances, and how they are spoken."""

from seamline.builders.build import Builder
from seamline.pages.report import Report
from seamline.pages.report.funnel import Funnel
from seamline.release.card import Prose
from seamline.release.card.citation import Citation
from seamline.release.card.disclosures import Disclose
from seamline.release.space import CheckDiskSpace, EstimateDiskSpace
from seamline.release.writer import HashAudio, Write
from seamline.sample_types import CLIPS
from seamline.sources.align.account import RecordPassages
from seamline.sources.align.stage import Align, ShiftWords
from seamline.sources.holdout.stage import Holdout
from seamline.sources.long_clips import LongClips
from seamline.sources.segment.stage import Segment
from seamline.stages.clean.dedupe import Dedupe
from seamline.stages.clean.filter import Filter
from seamline.stages.clean.normalize import Normalize
from seamline.stages.clean.quality import Quality
from seamline.stages.clean.screen import Screen
from seamline.stages.correct.apply import Correct
from seamline.stages.correct.record import RecordCorrections
from seamline.stages.custom.stage import CustomStep
from seamline.stages.diarize.stage import Diarize
from seamline.stages.gates.fidelity import FidelityGate
from seamline.stages.gates.separation import SeparationGate
from seamline.stages.heads.stage import Heads
from seamline.stages.label.agreement import Agreement
from seamline.stages.label.judge.stage import Judge
from seamline.stages.label.ratings import LabelFields
from seamline.stages.label.tables import ImportLabels
from seamline.stages.measure.cues import Cues
from seamline.stages.measure.deliveries import Deliveries
from seamline.stages.measure.embed import Embed
from seamline.stages.measure.prosody import Prosody
from seamline.stages.measure.sensors import Sensors
from seamline.stages.select.leaks import CheckSplits, SeparateAudio
from seamline.stages.select.split import Split
from seamline.stages.select.stage import SelectByColumn
from seamline.stages.transcribe.stage import Transcribe
from seamline.versions.changes import Changes
from seamline.versions.exclude import RecordExclusions
from seamline.versions.homes import FindHomes, KeepLandmarks

BUILDER = Builder(
    CLIPS,
    cutting=[Align, Segment],
    measuring=[
        LongClips,
        EstimateDiskSpace,
        Quality,
        Normalize,
        ShiftWords,
        Diarize,
        Screen,
        Transcribe,
        Correct,
        Deliveries,
        FidelityGate,
        Prosody,
        SeparationGate,
        Sensors,
        Heads,
        CustomStep,
    ],
    finishing=[
        Prose,
        Citation,
        RecordExclusions,
        Filter,
        Holdout,
        FindHomes,
        Dedupe,
        Split,
        SeparateAudio,
        SelectByColumn,
        RecordCorrections,
        # The selected only.
        CheckSplits,
        KeepLandmarks,
        CheckDiskSpace,
        Cues,
        Embed,
        ImportLabels,  # before the judge: a fault in a table should cost no money
        Judge,
        LabelFields,
        Agreement,
        Disclose,
        Funnel,
        RecordPassages,
        Report,
        HashAudio,
        Changes,
        Write,
    ],
)
