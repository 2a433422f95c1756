"""The transitions builder: two parts and their join."""

from seamline.cleaning.dedupe import Dedupe
from seamline.cleaning.filter import Filter
from seamline.cleaning.quality import Quality
from seamline.detector.stage import Detect
from seamline.heads.stage import Heads
from seamline.labels.agreement import Agreement
from seamline.labels.judge.stage import Judge
from seamline.labels.ratings import LabelFields
from seamline.labels.tables import ImportLabels
from seamline.measure.assemble import Join
from seamline.measure.embed import Embed
from seamline.measure.fidelity import FidelityGate
from seamline.measure.proxy import Proxy
from seamline.measure.select import SelectByProxy
from seamline.measure.sensors import Sensors
from seamline.measure.speakers import CompareSpeakers
from seamline.measure.split import CheckSplits, Split
from seamline.measure.transcribe import Transcribe
from seamline.own_steps.stage import OwnStep
from seamline.pipeline.runner import StageClass
from seamline.release.card import Prose
from seamline.release.card.citation import Citation
from seamline.release.space import CheckRoom, ForeseeRoom
from seamline.release.writer import HashAudio, Write
from seamline.report import Report
from seamline.report.funnel import Funnel
from seamline.report.review import Review
from seamline.results import Analyse
from seamline.sources.ingest import Ingest
from seamline.sources.proposal import Propose
from seamline.versions.changes import Changes
from seamline.versions.exclude import Exclude, Withdraw
from seamline.versions.inherit import Inherit

STAGES: list[StageClass] = [
    Prose,
    Citation,
    Inherit,
    Exclude,
    Propose,
    Ingest,
    # Every candidate.
    ForeseeRoom,
    Quality,
    Transcribe,
    FidelityGate,
    CompareSpeakers,
    Sensors,
    Heads,
    OwnStep,
    Withdraw,
    Filter,
    Dedupe,
    Split,
    Proxy,
    SelectByProxy,
    # The selected only.
    CheckSplits,
    Join,
    CheckRoom,
    Detect,
    Embed,
    ImportLabels,  # before the judge: a fault in a table should cost no money
    Judge,
    LabelFields,
    Agreement,
    Analyse,
    Funnel,
    Report,
    HashAudio,
    Changes,
    Write,
    Review,
]
