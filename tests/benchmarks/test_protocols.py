import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.digests import file_digest
from memrepro.core.download import Pinned, adopt
from memrepro.core.errors import DownloadError, InputError
from memrepro.core.manifests import bundled
from memrepro.plan.protocol import load_protocol, resolve_prompts

SOURCE = """
raise SystemExit("this file must never run")
PLAIN = "Ask " "{q}"
def ask(q, day):
    if day:
        return f"{{q}} {day}: {q}"
    return q
async def send(q):
    local: str = f"Local {q}"
    return post({"prompt": f"Key {q}"})
COMPUTED = f"{open('x').read()}"
TWICE = "a"
TWICE = "b"
"""


@pytest.fixture
def upstream(tmp_path):
    (path := tmp_path / "prompts.py").write_text(SOURCE)
    pinned = Pinned("https://example.org/prompts.py", file_digest(path))
    adopt(pinned, path)

    def resolve(symbol):
        fields = {"q": "question", "day": "date"}
        prompt = {"url": pinned.url, "sha256": pinned.sha256, "symbol": symbol, "fields": fields}
        return resolve_prompts(load_protocol("locomo", {"prompts": {"question": prompt}}))

    return resolve


@pytest.mark.parametrize("name", bundled("protocol"))
def test_a_bundled_protocol_loads_under_its_own_id(name):
    assert load_protocol(name).id == name


@given(st.text() | st.sampled_from(["{question}", "{gold}", "{0}", "\\1", "{{"]))
def test_data_is_never_taken_for_a_placeholder(text):
    templates = resolve_prompts(load_protocol("locomo"))
    prompt = templates.render("reader", context=text, question=text, date="2024-01-02")
    assert prompt.endswith(f"<context>\n{text}\n</context>\n\nCurrent date: 2024-01-02\nQuestion: {text}")


def test_a_variant_states_only_its_difference(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        """extends = "locomo"\nid = "mine"\nprompts.judge = '{gold} {answer} {"label": "..."}'"""
    )
    protocol = load_protocol(str(path))
    assert protocol.prompts.reader == load_protocol("locomo").prompts.reader
    assert resolve_prompts(protocol).render("judge", gold="g", answer="a") == 'g a {"label": "..."}'


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"prompts": {"question": "{question} {gold}"}}, "prompts.question: cannot use {gold}"),
        ({"prompts": {"reader": "{question}"}}, "prompts.reader: lacks {context}"),
        ({"categories": ["multihop"]}, "Did you mean 'multi-hop'"),
        ({"categories": []}, "categories: is empty"),
        ({"benchmark": "other"}, "unknown benchmark"),
        ({"metrics": ["rogue"]}, "Did you mean 'rouge'"),
        ({"grading": {"method": "lable"}}, "Did you mean 'label'"),
        ({"grading": {"method": "beam"}}, "lacks same_event"),
        ({"prompts": {"judge": "{answer}"}}, "prompts.judge: lacks {gold}"),
        ({"reading": {"tasks": {"a": {"reader": "{question}"}}}}, "reading.tasks.a.reader: lacks {context}"),
        ({"version": 2}, "version"),
    ],
)
def test_a_mistake_is_explained(overrides, message):
    with pytest.raises(InputError) as caught:
        load_protocol("locomo", overrides)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [("PLAIN", "Ask Q"), ("ask", "{q} D: Q"), ("send.local", "Local Q"), ("send.prompt", "Key Q")],
)
def test_an_upstream_prompt_is_read_without_running_its_file(upstream, symbol, expected):
    assert upstream(symbol).render("question", question="Q", date="D") == expected


@pytest.mark.parametrize(
    ("symbol", "message"), [("COMPUTED", "never run"), ("TWICE", "names 2"), ("ABSENT", "names 0")]
)
def test_only_one_plain_string_will_do(upstream, symbol, message):
    with pytest.raises(InputError, match=message):
        upstream(symbol)


def test_upstream_prompts_are_not_shipped(monkeypatch):
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")
    with pytest.raises(DownloadError, match="OpenViking"):
        resolve_prompts(load_protocol("locomo-openviking-hermes"))
