"""The transitions builder: two parts and their join."""

from seamline.builders.build import Builder
from seamline.pages.report import Report
from seamline.pages.report.funnel import Funnel
from seamline.release.card import Prose
from seamline.release.card.citation import Citation
from seamline.release.card.disclosures import Disclose
from seamline.release.space import CheckDiskSpace, EstimateDiskSpace
from seamline.release.writer import HashAudio, Write
from seamline.sample_types import TRANSITIONS
from seamline.seams.detector.stage import Detect
from seamline.sources.holdout.stage import Holdout
from seamline.stages.clean.dedupe import Dedupe
from seamline.stages.clean.filter import Filter
from seamline.stages.clean.quality import Quality
from seamline.stages.correct.apply import Correct
from seamline.stages.correct.record import RecordCorrections
from seamline.stages.custom.stage import CustomStep
from seamline.stages.gates.fidelity import FidelityGate
from seamline.stages.heads.stage import Heads
from seamline.stages.join import Join
from seamline.stages.label.agreement import Agreement
from seamline.stages.label.judge.stage import Judge
from seamline.stages.label.ratings import LabelFields
from seamline.stages.label.tables import ImportLabels
from seamline.stages.measure.embed import Embed
from seamline.stages.measure.sensors import Sensors
from seamline.stages.measure.speakers import CompareSpeakers
from seamline.stages.results import Analyse
from seamline.stages.select.leaks import CheckSplits, SeparateAudio
from seamline.stages.select.proxy import Proxy
from seamline.stages.select.split import Split
from seamline.stages.select.stage import SelectByProxy
from seamline.stages.transcribe.stage import Transcribe
from seamline.versions.changes import Changes
from seamline.versions.exclude import RecordExclusions
from seamline.versions.homes import FindHomes, KeepLandmarks

BUILDER = Builder(
    TRANSITIONS,
    cutting=[],
    measuring=[
        EstimateDiskSpace,
        Quality,
        Transcribe,
        Correct,
        FidelityGate,
        CompareSpeakers,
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
        Proxy,
        SelectByProxy,
        RecordCorrections,
        # The selected only.
        CheckSplits,
        KeepLandmarks,
        Join,
        CheckDiskSpace,
        Detect,
        Embed,
        ImportLabels,  # before the judge: a fault in a table should cost no money
        Judge,
        LabelFields,
        Agreement,
        Analyse,
        Disclose,
        Funnel,
        Report,
        HashAudio,
        Changes,
        Write,
    ],
)
