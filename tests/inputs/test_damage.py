"""Whatever is done to a good file, its reader gives a result or an InputError that says something."""

import json
import tomllib
from copy import deepcopy
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memrepro.core.errors import InputError
from memrepro.core.protocol import UpstreamPrompt
from memrepro.protocols import upstream
from memrepro.protocols.templates import Templates, parse_template, slots
from memrepro.results import schema
from memrepro.results.audit import audit
from support.inputs import READERS, rows_of

TESTS = Path(__file__).parents[1]
REMOVED = ...
VALUES = st.sampled_from(
    [
        *(
            REMOVED,
            None,
            True,
            0,
            -1,
            0.5,
            10**400,
            float("inf"),
            float("nan"),
            [],
            {},
            [[]],
            [{}],
            {"": None},
        ),
        *("", " ", "\0", "\ud800", "²", "x" * 300, "9" * 5000, "../x", "a\0.toml", "{x}", "0001-01-01"),
    ]
)
CHANGES = st.lists(st.tuples(st.integers(0, 10_000), VALUES), min_size=1, max_size=2)
SPLICES = st.tuples(
    st.integers(0, 10_000),
    st.sampled_from([0, 1, 10_000]),
    st.sampled_from([b"", b'"', b"'", b",", b"=", b"\r", b"\0", b"\xff", b"{", b"[" * 3000, b"9" * 5000]),
)
few = settings(max_examples=25)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def changed(document, changes):
    document = deepcopy(document)
    for number, value in changes:
        if found := list(places(document)):
            parent, key = found[number % len(found)]
            if value is REMOVED:
                del parent[key]
            else:
                parent[key] = deepcopy(value)
    return document


def spliced(raw, splice):
    at, length, inserted = splice
    return raw[: at % len(raw)] + inserted + raw[at % len(raw) + length :]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def with_values(reader, changes):
    if reader.name.endswith(".toml"):
        return "\n".join(
            f"{key} = {toml(each)}" for key, each in changed(tomllib.loads(reader.text), changes).items()
        )
    if reader.name.endswith(".csv"):
        header, *rows = rows_of(reader.text)
        return json.dumps(changed([dict(zip(header, row, strict=True)) for row in rows], changes))
    text = f"[{','.join(reader.text.splitlines())}]" if reader.name.endswith(".jsonl") else reader.text
    return json.dumps(changed(json.loads(text), changes))


def is_clean(read, *arguments):
    try:
        return read(*arguments) is not None
    except InputError as error:
        return bool(error.cause and error.remedy)


@pytest.mark.parametrize("name", READERS)
def test_damage_that_is_undone_leaves_the_clean_reading(tmp_path, name):
    """Without this, a reader that refused everything would pass the tests below."""
    reader = READERS[name]
    clean = reader.read(tmp_path)
    with pytest.raises(InputError):
        reader.read(tmp_path, b"\0\xff" + reader.text.encode())
    assert reader.read(tmp_path, reader.text.encode()) == clean is not None


@pytest.mark.parametrize("name", sorted(READERS.keys() - {"dotenv"}))
@few
@given(CHANGES)
def test_any_value_anywhere(tmp_path_factory, name, changes):
    assert is_clean(READERS[name].read, tmp_path_factory.getbasetemp(), with_values(READERS[name], changes))


@pytest.mark.parametrize("name", READERS)
@few
@given(SPLICES)
def test_any_bytes_anywhere(tmp_path_factory, name, splice):
    reader = READERS[name]
    assert is_clean(reader.read, tmp_path_factory.getbasetemp(), spliced(reader.text.encode(), splice))


def stored_export():
    folder = TESTS / "results" / "stored-v1"
    lines = {name: (folder / name).read_bytes().splitlines() for name in (schema.ROWS, schema.TAPE)}
    content = {name: list(map(json.loads, each)) for name, each in lines.items()}
    return content | {schema.MANIFEST: json.loads((folder / schema.MANIFEST).read_bytes())}


def audit_resealed(folder, content):
    files = {
        name: "".join(f"{json.dumps(row)}\n" for row in content[name]) for name in (schema.ROWS, schema.TAPE)
    }
    files[schema.MANIFEST] = json.dumps(content[schema.MANIFEST], indent=2)
    for name, raw in schema.sealed({name: text.encode() for name, text in files.items()}).items():
        (folder / name).write_bytes(raw)
    return audit(folder)


@pytest.mark.parametrize("name", [schema.MANIFEST, schema.ROWS, schema.TAPE])
@few
@given(CHANGES)
def test_any_value_in_an_export_that_was_sealed_again(tmp_path_factory, name, changes):
    content = stored_export()
    content[name] = changed(content[name], changes)
    assert is_clean(audit_resealed, tmp_path_factory.mktemp("export"), content)


def test_a_count_beyond_any_float_is_a_finding(tmp_path):
    content = stored_export()
    content[schema.MANIFEST]["scores"][0]["usage"]["calls"] = 10**400
    assert audit_resealed(tmp_path, content).findings[-1].message == "a count is too large to be real"


@few
@given(CHANGES)
def test_any_value_in_a_rejudged_record(tmp_path_factory, changes):
    record = json.loads((TESTS / "stored" / "rejudged.json").read_bytes())
    (path := tmp_path_factory.getbasetemp() / "rejudged.json").write_text(
        json.dumps(changed(record, changes))
    )
    assert is_clean(audit, path)


SOURCE = b'A = "x {q} {} {{"\nB = f"{q} {a.b}"\ndef f(q):\n    return "a" + q + A\nL = ["a", {"k": "b"}]\n'


@given(SPLICES, st.sampled_from(["A", "B", "f", "L[0]", "L.k", "."]), st.booleans())
@example((4, 0, b"-" * 9000), "A", False)  # overflows the parser's own stack
def test_any_source_file(tmp_path_factory, splice, symbol, formatted):
    (path := tmp_path_factory.getbasetemp() / "source.py").write_bytes(spliced(SOURCE, splice))
    prompt = UpstreamPrompt(
        url="https://example.invalid/a.py",
        sha256="0" * 64,
        symbol=symbol,
        format=formatted,
        fields={"q": "@A"},
    )
    with patch.object(upstream, "fetch", return_value=path):
        assert is_clean(upstream.read_upstream, prompt)


@given(st.text("{}a1_ é\n"))
def test_a_template_filled_with_its_own_placeholders_is_its_text(text):
    template = parse_template(text)
    assert Templates({"t": template}).fill("t", {name: f"{{{name}}}" for name in slots(template)}) == text
