"""Models that predict the mean opinion score which listeners would give a recording."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from seamline.fields import Field
from seamline.kinds import Kinds


class Predictor(ABC):
    """A MOS model whose weights ship inside `package`, so the package's version pins them."""

    extra: ClassVar[str]
    package: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]]  # the others that shape its scores
    fields: ClassVar[list[Field]]
    method: ClassVar[str]  # Markdown, for the card

    @abstractmethod
    def score(self, samples: np.ndarray, rate: int) -> dict[str, float]:
        """A value for each of its fields."""


PREDICTORS = Kinds[Predictor](__name__)
