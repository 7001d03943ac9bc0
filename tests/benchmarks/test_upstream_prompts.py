import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.digests import digest, file_digest
from memrepro.core.download import Pinned, adopt
from memrepro.core.errors import InputError
from memrepro.core.manifests import bundled
from memrepro.core.protocol import UpstreamPrompt
from memrepro.plan.protocol import load_protocol, prompts_of
from memrepro.protocols.templates import Templates, template_digest
from memrepro.protocols.upstream import read_upstream

HERMES = "cab5c9ae8d6ecd55728ea46171e5d74bab2e326826c32193f5bbf6d711929b1f"
SOURCE = """
raise SystemExit("this file must never run")
def check(kind):
    if kind:
        template = "first {} then {} {{kept}}"
    else:
        template = "second {}"
TABLE = {"qa": {"query": "nested {q}"}, "other": {"query": "no"}}
class Adapter:
    def build(self, item):
        self.prompt = f"{item['q']} / {RULE} / {extra}"
        lines.append(item.q + " glued")
        return send(system="keyword", lines=["listed", "too"])
RULE = "be brief"
MARKED = "<q> {{q}} <kept>"
PADDED = f"{q:>9}"
LOOP = "{again}"
"""


def upstream_of(folder, source):
    (path := folder / "prompts.py").write_text(source, encoding="utf-8")
    pinned = Pinned("https://example.org/prompts.py", file_digest(path))
    adopt(pinned, path)
    return {"url": pinned.url, "sha256": pinned.sha256}


@pytest.fixture
def extract(tmp_path):
    file = upstream_of(tmp_path, SOURCE)
    return lambda symbol, **more: read_upstream(UpstreamPrompt(**file, symbol=symbol, **more))


def rendered(template):
    return Templates({"it": template}).render("it", question="Q", answer="{A}")


@pytest.mark.parametrize(
    ("symbol", "settings", "expected"),
    [
        (
            "check.template[0]",
            {"format": True, "fields": {"0": "question", "1": "answer"}},
            "first Q then {A} {kept}",
        ),
        ("check.template[1]", {"format": True, "fields": {"0": "question"}}, "second Q"),
        (
            "TABLE.qa.query",
            {"fields": {"q": "question"}, "within": "{answer}: {upstream}!"},
            "{A}: nested Q!",
        ),
        (
            "Adapter.build.prompt",
            {"fields": {'item["q"]': "question", "RULE": "@RULE", "extra": "Said: {answer}"}},
            "Q / be brief / Said: {A}",
        ),
        ("Adapter.build.append", {"fields": {"item.q": "question"}}, "Q glued"),
        ("Adapter.build.system", {}, "keyword"),
        ("Adapter.build.lines[1]", {}, "too"),
        ("MARKED", {"fields": {"<q>": "question", "{{q}}": ""}}, "Q  <kept>"),
    ],
)
def test_each_shape_is_read(extract, symbol, settings, expected):
    assert rendered(extract(symbol, **settings)) == expected


@pytest.mark.parametrize(
    ("symbol", "settings", "message"),
    [
        ("check.template", {}, "names 2"),
        ("check.template[2]", {}, "counted from 0"),
        ("Adapter.build.prompt", {}, "never run"),
        ("PADDED", {}, "never run"),
        ("MARKED", {"fields": {"<absent>": "question"}}, "holds no '<absent>'"),
        ("RULE", {"within": "{question}"}, "lacks {upstream}"),
        ("RULE", {"template_sha256": "0" * 64}, "the extracted template has sha256"),
        ("LOOP", {"fields": {"again": "@LOOP"}}, "recursion"),
    ],
)
def test_a_mistake_is_explained(extract, symbol, settings, message):
    with pytest.raises(InputError, match=message):
        extract(symbol, **settings)


def test_the_recorded_hash_is_that_of_the_template(extract):
    assert extract("RULE", template_sha256=template_digest(["be ", "", "brief"]))


@given(st.lists(st.sampled_from(["{{", "}}", "{question}", "{answer}", "\n", "é", "'"]), max_size=8))
def test_a_format_string_renders_as_python_would(tmp_path_factory, pieces):
    text = "".join(pieces)
    file = upstream_of(tmp_path_factory.mktemp("source"), f"PROMPT = {text!r}")
    template = read_upstream(UpstreamPrompt(**file, symbol="PROMPT", format=True))
    assert rendered(template) == text.format(question="Q", answer="{A}")


@pytest.mark.parametrize("name", bundled("protocol"))
def test_a_bundled_upstream_prompt_has_a_hash_and_an_alternative(name):
    protocol = load_protocol(name)
    downloaded = [use for use in prompts_of(protocol) if not isinstance(use.prompt, str)]
    assert [use.place for use in downloaded if not use.prompt.template_sha256] == []
    if downloaded:
        alternative = load_protocol(protocol.alternative)
        assert all(isinstance(use.prompt, str) for use in prompts_of(alternative))
        assert (alternative.metrics, alternative.categories) == (protocol.metrics, protocol.categories)


def test_a_variant_that_changes_a_prompt_does_not_inherit_its_hash():
    prompts = load_protocol("locomo-openviking-hermes", {"prompts": {"judge": {"symbol": "OTHER"}}}).prompts
    assert (prompts.judge.template_sha256, bool(prompts.question.template_sha256)) == (None, True)


def test_the_hermes_protocol_is_that_of_stored_results_but_for_naming_its_grader():
    protocol = load_protocol("locomo-openviking-hermes")
    assert digest(protocol.model_dump(exclude={"description", "grading"})) == HERMES
