"""Running a claim's own set-up, and holding the result against what was published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memrepro.core.digests import file_digest
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import DownloadError, InputError, RunStopped
from memrepro.core.manifests import bundled, overlay
from memrepro.core.results import Result
from memrepro.gateway.budget import price_of
from memrepro.pipeline.events import Progress
from memrepro.pipeline.result import load_run
from memrepro.pipeline.runner import Approve, run_job
from memrepro.pipeline.starts import plan_run
from memrepro.plan.job import profile_of
from memrepro.plan.settings import Settings, read_settings
from memrepro.results.assessment import Assessment, assess_claim
from memrepro.results.claims import Claim, RankingsFile, load_claim
from memrepro.results.importers import import_file
from memrepro.results.load import find_dataset
from memrepro.scoring.repeats import pooled
from memrepro.scoring.wording import dollars

MODEL_FLAGS = ("profile", "base_url")


@dataclass(frozen=True)
class SameRankings:
    """Of one arm, against those that its publisher committed."""

    arm: str
    questions: int
    same: int | None  # with the same ids in the same order; None if the file could not be had


@dataclass(frozen=True)
class Reproduction:
    folder: Path
    result: Result
    assessment: Assessment
    rankings: list[SameRankings]
    stopped: RunStopped | None


def keyless_claims() -> list[str]:
    return [name for name in bundled("claim") if (setup := load_claim(name).setup) and not setup.models]


def settings_for(name: str, flags: Mapping[str, Any], assignments: Sequence[str] = ()) -> Settings:
    """The flags go over the claim's set-up. A profile or a server replaces its models."""
    if (setup := load_claim(name).setup) is None:
        cause = f"{name} has no set-up that memrepro can run"
        raise InputError(cause, remedy=f"These need no key: {', '.join(keyless_claims())}.")
    given = {key: value for key, value in flags.items() if value not in (None, [], ())}
    models = {} if any(map(given.get, MODEL_FLAGS)) else setup.models
    if given.get("profile") == "azure" and setup.models.get("profile") == "openai":  # the same models
        models = setup.models
    own = overlay({**setup.settings, **models}, given) | {"full": True}
    # A file's path would not survive an export, and `reproduce` assesses it all the same.
    claims = [name] if name in bundled("claim") else []
    return read_settings(setup.experiment, own, assignments).model_copy(update={"claims": claims})


def cost_of(claim: Claim, settings: Settings) -> str:
    """The keys and the price, or nothing where it is free. It raises if a key is not set."""
    assert claim.setup
    profile, setup = profile_of(settings), claim.setup
    if not (setup.models and profile.paid):
        return ""
    answerer, tokens = profile.endpoints["answer"], setup.input_tokens
    keys = dict.fromkeys([*(each.key_variable for each in profile.endpoints.values()), *setup.keys])
    price = "`memrepro estimate` projects its price."
    if tokens:
        usd = price_of(answerer, tokens, 0)
        if usd is None and setup.usd_per_million and settings.profile == setup.models.get("profile"):
            usd = tokens * setup.usd_per_million / 1e6
        price = f"It reads about {tokens:,} tokens, so its price on {answerer.spec.model} is "
        price += "unknown." if usd is None else f"at least {dollars(usd)}, before replies and verdicts."
    needs = " ".join(
        [f"{claim.id} needs {' and '.join(filter(None, keys))}.", price, *profile.endings(profile.endpoints)]
    )
    if unset := profile.missing_keys(profile.endpoints):
        raise InputError(needs, remedy=f"Export {', '.join(unset)}, or put it in a .env file.")
    return needs


def reproduce(
    claim: Claim, settings: Settings, approve: Approve, progress: Progress, rankings: Sequence[Path] = ()
) -> Reproduction:
    """`rankings` are copies of the publisher's files, for a machine that cannot download them."""
    at_hand = {file_digest(path): path for path in rankings}
    job = plan_run(settings)
    stopped = run_job(job, approve, progress)
    result = pooled(load_run(job.folder))
    assessment = assess_claim(result, claim)
    compared = [
        _compare(result, job.folder, check.arms[0], check.score.rankings, at_hand)
        for check in assessment.checks
        if check.score and check.score.rankings and check.measured is not None and job.plan.dataset.canonical
    ]
    return Reproduction(job.folder, result, assessment, compared, stopped)


def require_published(claims: Sequence[Claim], rankings: Sequence[Path]) -> None:
    known = {score.rankings.sha256 for claim in claims for score in claim.scores if score.rankings}
    for path in rankings:
        if not path.is_file() or file_digest(path) not in known:
            remedy = "Give the file at the address in the claim, unchanged."
            raise InputError("not a file of rankings that the claim names", file=path, remedy=remedy)


def _compare(
    result: Result, run: Path, arm: str, file: RankingsFile, at_hand: Mapping[str, Path]
) -> SameRankings:
    ours = {row.question: row.ranking.hits for row in result.rows if row.arm == arm and row.ranking}
    try:
        path = at_hand.get(file.sha256) or fetch(Pinned(file.url, file.sha256, file.size))
    except DownloadError:
        return SameRankings(arm, len(ours), None)
    theirs = import_file(path, dataset=find_dataset(result, run)).result.rows
    same = sum(row.ranking is not None and ours.get(row.question) == row.ranking.hits for row in theirs)
    return SameRankings(arm, len(ours), same)
