import json
from pathlib import Path

import pytest

from memrepro.core.calls import ModelSpec
from memrepro.core.errors import InputError
from memrepro.plan.protocol import load_protocol
from memrepro.results import schema
from memrepro.results.audit import audit
from memrepro.results.export import export
from support.foreign import faults
from support.judges import command, served_by
from support.results import make_result, write_dataset

RECORD = Path("c.json")
JUDGE = ModelSpec(provider="custom", model="lenient")


@pytest.fixture
def attach(provider):
    dataset = write_dataset(Path("data.json"))
    command("calibrate", "--data", "data.json", *served_by(provider, "lenient"), "--to", RECORD)

    def attach(judge=JUDGE, protocol=None):
        models = {"answer": JUDGE, **({"judge": judge} if judge else {})}
        protocol = protocol or load_protocol("locomo")
        result = make_result(dataset, judged=bool(judge), models=models, protocol=protocol)
        export(result, Path("export"), calibration=RECORD)

    return attach


def test_the_report_shows_it(attach):
    attach()
    command("report", "export", "--to", "report.md")
    section = Path("report.md").read_text().partition("Judge\n")[2]
    assert "False accepts" in section
    assert "100.00 n=24" in section
    assert "the judge accepted 100.0% of" in section.partition("Methods")[2]


@pytest.mark.parametrize("change", [{"model": "strict"}, {"provider": "openai"}, {"host": "azure"}, None])
def test_another_judges_is_refused(attach, change):
    with pytest.raises(InputError, match="of another judge: lenient"):
        attach(change and JUDGE.model_copy(update=change))
    assert not Path("export").exists()


def test_only_the_judges_prompts_must_be_the_runs(attach):
    with pytest.raises(InputError, match="another judge prompt"):
        attach(protocol=load_protocol("locomo", {"prompts": {"judge_system": "Be kind."}}))
    attach(protocol=load_protocol("locomo", {"prompts": {"instructions": "Be brief."}}))
    assert audit(Path("export")).ok


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ('"version": 2', '"version": 99', "Upgrade"),
        ('"value": 1.0', '"value": 0.1', "do not follow from its counts"),
        ('"seed"', '"question"', "unknown key"),
        ("memrepro-calibration", "other", "not a memrepro-calibration file"),
    ],
)
def test_an_edited_record_is_refused(attach, before, after, message):
    RECORD.write_text(RECORD.read_text().replace(before, after, 1))
    with pytest.raises(InputError, match=message):
        attach()


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda judge: judge["sets"][0]["figures"]["false_accept"].update(value=0.01), "claim-mismatch"),
        (lambda judge: judge["sets"][0]["cases"].pop(), "claim-mismatch"),
        (lambda judge: judge["model"].update(model="better"), "tampered"),
    ],
)
def test_an_edit_fails_even_when_sealed_again(attach, edit, code):
    attach()
    files = {path.name: path.read_bytes() for path in Path("export").iterdir()}
    manifest = json.loads(files[schema.MANIFEST])
    edit(manifest["calibration"]["judges"][0])
    for name, content in schema.sealed(
        files | {schema.MANIFEST: json.dumps(manifest, indent=2).encode()}
    ).items():
        Path("export", name).write_bytes(content)
    assert faults(audit(Path("export"))) == {code: "error"}
