"""The clips builder: single utterances, and how they are spoken."""

from seamline.cleaning.dedupe import Dedupe
from seamline.cleaning.filter import Filter
from seamline.cleaning.normalize import Normalize
from seamline.cleaning.quality import Quality
from seamline.heads.stage import Heads
from seamline.labels.agreement import Agreement
from seamline.labels.judge.stage import Judge
from seamline.labels.ratings import LabelFields
from seamline.labels.tables import ImportLabels
from seamline.measure.cues import Cues
from seamline.measure.deliveries import Deliveries
from seamline.measure.diarize import Diarize
from seamline.measure.embed import Embed
from seamline.measure.fidelity import FidelityGate
from seamline.measure.prosody import Prosody
from seamline.measure.select import SelectByColumn
from seamline.measure.sensors import Sensors
from seamline.measure.separation import SeparationGate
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
from seamline.segmenting.stage import LongClips, Segment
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
    Segment,
    Ingest,
    # Every candidate.
    ForeseeRoom,
    Quality,
    Normalize,
    LongClips,
    Diarize,
    Transcribe,
    Deliveries,
    FidelityGate,
    Prosody,
    SeparationGate,
    Sensors,
    Heads,
    OwnStep,
    Withdraw,
    Filter,
    Dedupe,
    Split,
    SelectByColumn,
    # The selected only.
    CheckSplits,
    CheckRoom,
    Cues,
    Embed,
    ImportLabels,  # before the judge: a fault in a table should cost no money
    Judge,
    LabelFields,
    Agreement,
    Funnel,
    Report,
    HashAudio,
    Changes,
    Write,
    Review,
]
