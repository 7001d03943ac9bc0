"""A memory that is broken is invalid, not poor, and its word on its sources is not taken blindly."""

import pytest

from memrepro.pipeline.result import load_run
from support.command import baseline
from support.models import Models, is_judge_check
from support.plugins import Service, install
from support.synthetic import write_synthetic

TOP_1 = [f"--set=arms.mine.{setting}" for setting in ("agent=reader", "memory=mine", "top_k=1")]


def run_plugin(source, tmp_path, models, *flags, **options):
    env = install(tmp_path / "site", f"class Mine(Words):\n    {source}")
    return baseline(models, "--arm=mine", *flags, cwd=tmp_path, env=env, **options)


def assert_invalid(done, why):
    assert (done.json["status"], set(done.arm["metrics"].values())) == ("invalid", {None})
    assert why in done.stderr


def test_a_plugin_that_keeps_its_turns_in_ram_is_invalid_before_any_data_is_sent(tmp_path, models):
    assert_invalid(run_plugin("def close(self): pass", tmp_path, models, expect=1), "`context.folder`")
    assert "Imara" not in str(models.requests)


def test_a_plugin_with_one_store_for_all_is_invalid(tmp_path, models):
    source = "turns = []\n    def __init__(self, context): pass\n    def close(self): pass"
    assert_invalid(run_plugin(source, tmp_path, models, expect=1), "came back from another")


def test_a_plugin_that_saves_only_a_small_store_is_invalid_before_its_questions(tmp_path, models):
    source = "def close(self): self.file.write_text(json.dumps(self.turns[:2]))"
    assert_invalid(run_plugin(source, tmp_path, models, expect=1), "opened from its snapshot")
    assert all(map(is_judge_check, models.bodies("judge")))


@pytest.mark.parametrize("session", [1, 2, 3])
def test_a_plugin_that_saves_all_but_one_session_is_invalid(tmp_path, models, session):
    kept = f"[turn for turn in self.turns if not turn[0].startswith('D{session}:')]"
    source = f"def close(self): self.file.write_text(json.dumps({kept}))"
    assert_invalid(run_plugin(source, tmp_path, models, "--sample=0", expect=1), f"did of session {session}")


def test_a_plugin_that_keeps_nothing_of_a_real_history_is_invalid(tmp_path, models):
    source = "def add(self, session): len(session.turns) > 2 or super().add(session)"
    assert_invalid(run_plugin(source, tmp_path, models, expect=1), "the memory is empty")


def test_a_plugin_that_searches_at_random_is_poor_and_valid(tmp_path, models):
    source = "def ranked(self, query): return __import__('random').sample(self.turns, len(self.turns))"
    assert run_plugin(source, tmp_path, models).json["status"] == "complete"


def test_a_service_that_ignores_namespaces_is_invalid_before_any_data_is_sent(tmp_path, models):
    with (service := Service(one_store=True)).running() as flags:
        assert_invalid(baseline(models, *flags, cwd=tmp_path, expect=1), "came back from another")
    assert not any("Imara" in text or "Tobias" in text for text in service.stores["all"])


@pytest.mark.parametrize("left", [[], ["No memories were found."]], ids=["nothing", "a-placeholder"])
def test_a_service_that_loses_its_store_halfway_is_invalid(tmp_path, models, left):
    def lose(query):
        if "greyhound" in query and query.endswith("?"):
            for store in service.stores.values():
                store[:] = left

    with (service := Service()).running() as flags:
        whole = baseline(models, *flags, "--sample=0", out="whole", cwd=tmp_path).arm["metrics"]
        service.on_search = lose
        assert_invalid(baseline(models, *flags, "--sample=0", cwd=tmp_path, expect=1), "after its questions")
        service.on_search = lambda query: None
        assert baseline(models, *flags, "--sample=0", cwd=tmp_path).arm["metrics"] == whole


def test_answers_from_a_memory_that_was_lost_are_asked_and_judged_again(tmp_path, models):
    source = (
        "def ranked(self, query):\n"
        "        if query.endswith('?') and 'greyhound' in query and __import__('os').path.exists('fault'):\n"
        "            self.turns = []\n"
        "        return super().ranked(query)"
    )
    whole = run_plugin(source, tmp_path, models, out="whole").arm["metrics"]
    (tmp_path / "fault").touch()
    assert_invalid(run_plugin(source, tmp_path, models, expect=1), "after its questions")
    (tmp_path / "fault").unlink()
    done = run_plugin(source, tmp_path, models)
    assert (done.arm["metrics"], done.json["reused"]["answers"]) == (whole, 9)


def test_a_service_that_loses_its_store_during_ingest_is_invalid(tmp_path, models):
    with (service := Service()).running() as flags:
        service.on_ingest = lambda number: number == 2 and service.stores.clear()
        assert_invalid(baseline(models, *flags, "--sample=0", cwd=tmp_path, expect=1), "during the ingest")


def test_a_service_that_finds_nothing_for_a_while_is_invalid(tmp_path, models):
    def serve(operation, body):
        asked = sum(query.endswith("?") for query in service.queries)
        reply = Service.serve(service, operation, body)
        return {"hits": []} if operation == "search" and 4 <= asked < 7 else reply

    with (service := Service()).running() as flags:
        service.serve = serve
        done = baseline(models, *flags, "--sample=0", "--concurrency=1", cwd=tmp_path, expect=1)
    assert_invalid(done, "no longer finds")


def test_no_copy_keeps_an_answer_from_a_lost_memory(tmp_path, models):
    source = (
        "asked = 0\n"
        "    def ranked(self, query):\n"
        "        self.asked += query.endswith('?')\n"
        "        lost = self.asked > 8 and __import__('os').path.exists('fault')\n"
        "        return [['D1:1', f'Nothing for search {self.asked}.']] if lost else super().ranked(query)"
    )
    flags, data = ["--sample=0", "--set=copies=4"], write_synthetic(tmp_path / "data.json")
    (tmp_path / "fault").touch()
    assert_invalid(run_plugin(source, tmp_path, models, *flags, data=data, expect=1), "after its questions")
    (tmp_path / "fault").unlink()
    assert run_plugin(source, tmp_path, models, *flags, data=data).arm["metrics"]["recall"] == 1


def test_a_plugin_that_finds_only_single_words_is_poor_and_valid(tmp_path, models):
    source = (
        "def ranked(self, query):\n"
        "        found = [turn for turn in self.turns if query in re.findall('[a-z]+', turn[1].lower())]\n"
        "        return self.turns if len(self.turns) == 2 else found"
    )
    done = run_plugin(source, tmp_path, models)
    assert (done.arm["metrics"]["recall"], done.notes["no-hits"]) == (
        None,
        "18 questions got no search result.",
    )


def test_another_cases_turn_in_a_shared_store_is_no_paraphrase(tmp_path, models):
    source = "def hit(self, id, text): return Hit(text)\n    def ranked(self, query): return self.turns"
    flags = [*TOP_1[:2], "--set=arms.mine.shared_store=true", "--count=2"]
    done = run_plugin(source, tmp_path, models, *flags, data=write_synthetic(tmp_path / "data.json"))
    assert done.arm["denominators"]["recall"] == 20


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    with Models() as models:
        recall = run_plugin("pass", tmp_path_factory.mktemp("honest"), models, *TOP_1).arm["metrics"][
            "recall"
        ]
    assert 0.3 < recall < 0.9
    return recall


@pytest.mark.parametrize(
    "hit",
    [
        "Hit(text, sources=tuple(id for id, _ in self.turns))",
        "Hit(text, sources=(f'memory-{len(text)}',))",
        "Hit(text, sources=' '.join(id for id, _ in self.turns))",
        "Hit(text, sources=id)",
        "Hit(text)",
        "Hit(' '.join(reversed(text.split())), sources=[id])",
    ],
    ids=["every-turn", "own-ids", "one-string", "lone-id", "no-sources", "paraphrase"],
)
def test_recall_is_that_of_the_text_whatever_the_sources_say(tmp_path, models, honest, hit):
    done = run_plugin(f"def hit(self, id, text): return {hit}", tmp_path, models, *TOP_1)
    assert done.arm["metrics"]["recall"] == honest


def test_a_memory_that_cites_sources_and_finds_no_gold_has_recall_0(tmp_path, models):
    source = (
        "def search(self, query, top_k):\n"
        "        id, text = self.turns[0 if len(self.turns) == 2 else -1]\n"
        "        return [Hit(' '.join(reversed(text.split())), sources=(id,))]"
    )
    done = run_plugin(source, tmp_path, models, "--count=1")
    assert (done.arm["metrics"]["recall"], done.arm["denominators"]["recall"]) == (0, 2)


def test_a_paraphrase_with_no_source_has_no_recall(tmp_path, models):
    source = "def hit(self, id, text): return Hit(' '.join(reversed(text.split())))"
    assert run_plugin(source, tmp_path, models).arm["metrics"]["recall"] is None
    assert "untraceable" in [note.code for note in load_run(tmp_path / "run").arms[0].notes]
