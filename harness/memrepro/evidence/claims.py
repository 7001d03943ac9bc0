"""Published scores, with what is known and unknown of how they were obtained."""

from typing import Literal, Self

from pydantic import Field, model_validator

from memrepro.core.manifests import locate, read_manifest, validate
from memrepro.core.models import Role
from memrepro.core.plan import ArmSpec
from memrepro.core.record import Name, Record

Setting = str | int | bool


class Published(Record):
    """One published figure."""

    label: str
    metric: str = "accuracy"
    percent: float = Field(ge=0, le=100)
    arm: dict[str, Setting] = {}  # the arm fields that make an arm this system; empty if none can be
    settings: dict[str, Setting] = {}  # arm fields that the publisher used; another value is a deviation
    models: dict[Role, str] = {}  # laid over the claim's
    pins: dict[str, str] = {}
    benchmark: str | None = None  # where it is not the claim's
    data: str = ""  # the dataset's label, where the benchmark has several releases
    questions: int | None = Field(default=None, gt=0)
    input_tokens: int | None = Field(default=None, ge=0)  # over all questions
    context_tokens: int | None = Field(default=None, ge=0)  # mean retrieved for a question
    seconds: float | None = Field(default=None, ge=0)  # mean for a question
    note: str = ""

    @model_validator(mode="after")
    def _names_real_fields(self) -> Self:
        if unknown := sorted((self.arm | self.settings).keys() - ArmSpec.model_fields.keys()):
            raise ValueError(f"{unknown[0]!r} is not a field of an arm")
        return self

    def describes(self, arm: ArmSpec) -> bool:
        return bool(self.arm) and all(getattr(arm, field) == value for field, value in self.arm.items())


class ClaimedGap(Record):
    """The publisher's point: that one system beats another by this much. Both are labels of scores."""

    baseline: str
    system: str


class Claim(Record):
    version: Literal[1] = 1
    id: Name
    title: str
    source: str
    url: str | None = None
    second_hand: bool = False  # the figures come from others' reports of the source
    benchmark: str
    track: str
    protocol: str
    questions: int | None = Field(default=None, gt=0)
    models: dict[Role, str] = {}
    unknowns: list[str] = []
    departures: list[str] = []  # what the publisher did that memrepro never does
    scores: list[Published]
    gaps: list[ClaimedGap] = []

    @model_validator(mode="after")
    def _gaps_name_scores(self) -> Self:
        labels = [score.label for score in self.scores]
        for gap in self.gaps:
            if labels.count(gap.baseline) != 1 or labels.count(gap.system) != 1:
                raise ValueError("a gap's baseline and system must each be the label of exactly one score")
            if self.score(gap.baseline).metric != self.score(gap.system).metric:
                raise ValueError("a gap's two scores must be of one metric")
        return self

    def score(self, label: str) -> Published:
        return next(score for score in self.scores if score.label == label)

    def score_for(self, arm: ArmSpec) -> Published | None:
        return next((score for score in self.scores if score.describes(arm)), None)


def load_claim(name_or_file: str) -> Claim:
    return validate(Claim, read_manifest("claim", name_or_file), locate("claim", name_or_file))
