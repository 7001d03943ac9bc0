"""A claim: published scores, with what is known and unknown of their set-up."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from memrepro.core.calls import Role
from memrepro.core.manifests import locate, read_manifest, validate
from memrepro.core.plan import ArmSpec, Plan
from memrepro.core.record import Name, Record, Sha256

ArmValue = str | int | bool


class RankingsFile(Record):
    """Each question's ranking, as its publisher committed it."""

    url: str
    sha256: Sha256
    size: int


class Tolerance(Record):
    points: float = Field(gt=0)
    reason: str


class ClaimSetup(Record):
    """What `reproduce` runs."""

    experiment: str
    models: dict[str, str] = {}  # the flags that choose them: profile, model and judge_model
    settings: dict[str, JsonValue] = {}  # laid over the experiment's
    keys: list[str] = []  # of hosted memories
    input_tokens: int | None = Field(default=None, gt=0)  # roughly, for its price
    usd_per_million: float | None = Field(default=None, gt=0)  # where no table has the model's price


class Published(Record):
    """One published figure."""

    label: str
    metric: str = "accuracy"
    percent: float = Field(ge=0, le=100)
    of: str = ""  # the arm of the claim's own experiment that it is of
    mean: Literal["questions", "cases"] = "questions"  # "cases" is the mean of each case's mean
    rankings: RankingsFile | None = None
    arm: dict[str, ArmValue] = {}  # the arm fields that make an arm this system; empty if none can be
    settings: dict[str, ArmValue] = {}  # arm fields that the publisher used; another value is a deviation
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

    @property
    def decimals(self) -> int:
        return len(str(self.percent).partition(".")[2])

    def describes(self, name: str, arm: ArmSpec) -> bool:
        if self.of:
            return name == self.of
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
    setup: ClaimSetup | None = None
    counts: str = ""  # what its figures count, in a line
    # A rerun of an exact claim must give its published digits. Any other is held to an interval.
    exact: bool = False
    tolerance: Tolerance | None = None  # in place of the digits, where the system is not deterministic

    @model_validator(mode="after")
    def _gaps_name_scores(self) -> Self:
        labels = [score.label for score in self.scores]
        for each in self.gaps:
            if labels.count(each.baseline) != 1 or labels.count(each.system) != 1:
                raise ValueError("a gap's baseline and system must each be the label of exactly one score")
            if self.score(each.baseline).metric != self.score(each.system).metric:
                raise ValueError("a gap's two scores must be of one metric")
        return self

    def score(self, label: str) -> Published:
        return next(score for score in self.scores if score.label == label)

    def score_for(self, name: str, arm: ArmSpec) -> Published | None:
        return next((score for score in self.scores if score.describes(name, arm)), None)

    def allowance(self, score: Published) -> float | None:
        """How far from the published fraction a rerun may be. None where the interval decides."""
        if self.tolerance:
            return self.tolerance.points / 100
        return 10.0**-score.decimals / 200 if self.exact else None


def load_claim(name_or_file: str) -> Claim:
    path = locate("claim", name_or_file)
    claim = validate(Claim, read_manifest("claim", name_or_file), path)
    if claim.setup and claim.setup.experiment.endswith(".toml"):  # a file beside the claim
        setup = claim.setup.model_copy(update={"experiment": str(path.parent / claim.setup.experiment)})
        return claim.model_copy(update={"setup": setup})
    return claim


def published_tokens(plan: Plan) -> dict[str, int]:
    """What the publisher reports for each arm's answers, scaled to the plan's number of questions."""
    questions = sum(map(len, plan.questions.values()))
    return {
        name: round(score.input_tokens * questions / claim.questions)
        for claim in map(load_claim, plan.claims)
        for name, spec in plan.arms.items()
        if (score := claim.score_for(name, spec)) and score.input_tokens and claim.questions
    }
