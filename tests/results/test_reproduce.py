"""`memrepro reproduce`."""

import json

import pytest

from memrepro.core.manifests import bundled
from memrepro.plan.job import arms_of, profile_of
from memrepro.plan.protocol import load_protocol
from memrepro.results.claims import load_claim
from memrepro.results.reproduce import keyless_claims, settings_for
from support.command import SAMPLE, memrepro

OPSEM = "opsem-bm25-locomo"
RUNNABLE = [name for name in bundled("claim") if load_claim(name).setup]


def reproduce(claim, data, *flags, cwd, expect=0):
    return json.loads(
        memrepro("reproduce", claim, "--data", data, "--json", *flags, cwd=cwd, expect=expect).stdout
    )


@pytest.fixture
def locomo(test_data):
    return test_data / "locomo/locomo10.json"


def test_the_bm25_claim_is_reproduced_and_a_near_miss_is_not(locomo, tmp_path):
    done = reproduce(OPSEM, locomo, cwd=tmp_path)
    first = done["figures"][0]
    assert (done["verdict"], first["published"], len(done["figures"])) == (
        "reproduced",
        pytest.approx(0.6395),
        5,
    )
    assert (first["measured"], first["chance"]) == pytest.approx((1265 / 1978, 0.0477), abs=5e-5)

    # The figure that the same recipe gives with plain tokens, which lies well inside the interval.
    claim = load_claim(OPSEM).model_dump(mode="json")
    (tmp_path / "near.toml").write_text(
        f'extends = "{OPSEM}"\nscores = [{{ label = "Hit@1", metric = "opsem_hit_1", percent = 64.16, '
        f'of = "{claim["scores"][0]["of"]}" }}]'
    )
    near = reproduce("near.toml", locomo, cwd=tmp_path, expect=1)
    assert (near["verdict"], near["figures"][0]["measured"]) == ("not-reproduced", first["measured"])


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--sample=0"], "a slice of 199 questions"),
        (["--sample=0", "--set=arms.opsem-bm25.options.k1=1.2"], "changed from the published set-up"),
    ],
)
def test_another_run_is_not_comparable(locomo, tmp_path, flags, reason):
    done = reproduce(OPSEM, locomo, *flags, cwd=tmp_path, expect=1)
    assert done["verdict"] == "not-comparable"
    assert reason in " ".join(done["deviations"])


def test_other_data_gives_the_figures_and_what_they_count(tmp_path):
    said = " ".join(memrepro("reproduce", OPSEM, "--data", SAMPLE, cwd=tmp_path, expect=1).stdout.split())
    for words in (
        "not-comparable",
        "counts the questions whose first session is gold",
        "Chance is",
        "turn_mrr",
    ):
        assert words in said


def test_a_claims_file_is_read_for_its_run_and_never_for_an_export(tmp_path):
    (tmp_path / "own.toml").write_text(f'extends = "{OPSEM}"\ntitle = "Our own claim"')
    flags = ("--data", SAMPLE, "--out=run", '--set=claims=["own.toml"]')
    memrepro("run", "locomo_opsem", *flags, cwd=tmp_path)
    memrepro("export", "run", "--to=export", cwd=tmp_path)
    for source, is_read in (("run", True), ("export", False)):
        memrepro("report", source, "--to", page := tmp_path / f"{source}.md", cwd=tmp_path)
        assert ("Our own claim" in memrepro("audit", source, cwd=tmp_path).stdout) == is_read
        assert ("Our own claim" in page.read_text()) == is_read
        assert ("a claim that cannot be read" in page.read_text()) != is_read


def test_a_claim_that_needs_a_key_names_it_and_the_price_and_asks(tmp_path):
    arguments = ("reproduce", "locomo-paper", "--data", SAMPLE)
    said = " ".join(memrepro(*arguments, cwd=tmp_path, expect=2).stderr.split())
    assert "needs OPENAI_API_KEY" in said
    assert "at least $" in said
    keyed = {"cwd": tmp_path, "env": {"OPENAI_API_KEY": "dummy"}, "expect": 2}
    assert "gpt-3.5-turbo was withdrawn" in memrepro(*arguments, **keyed).stderr
    assert "--yes" in memrepro(*arguments, "--profile=openai", **keyed).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_set_up_has_its_claims_track_protocol_models_and_systems(name, monkeypatch):
    monkeypatch.setenv("MEM0_API_KEY", "dummy")
    claim, settings = load_claim(name), settings_for(name, {"cluster": "tcp://127.0.0.1:9"})
    assert (settings.track, load_protocol(settings.protocol).id) == (claim.track, claim.protocol)
    served = {role: each.spec.model for role, each in profile_of(settings).endpoints.items()}
    assert all(served[role].startswith(model) for role, model in claim.models.items())
    assert any(claim.score_for(*arm) for arm in arms_of(settings).items())


def test_all_means_the_five_that_need_no_key():
    assert [name.removesuffix("-locomo") for name in keyless_claims()] == [
        *("hebb-mind", "mcp-memory-service", "mempalace", "opsem-bm25", "pmb")
    ]


def test_a_file_that_is_not_the_publishers_rankings_is_refused(tmp_path):
    said = memrepro("reproduce", "mempalace-locomo", "--rankings", SAMPLE, cwd=tmp_path, expect=2).stderr
    assert "not a file of rankings that the claim names" in " ".join(said.split())
