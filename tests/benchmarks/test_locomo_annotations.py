import json

import pytest

from memrepro.benchmarks.loaders import locomo, locomo_events
from memrepro.core.errors import InputError

ANNOTATED = locomo.LocomoOptions(annotations=True)


@pytest.fixture
def edited(tmp_path):
    def write(**changes):
        [entry] = json.loads(locomo_events.SAMPLE.read_text())
        (path := tmp_path / "data.json").write_text(json.dumps([entry | changes]))
        return path

    return write


def test_an_observations_sources_may_be_a_list_or_one_string(edited):
    observed = {"Odile": [["She rents.", "D1:1, D1:3"]], "Kwame": [["He fell.", ["D1:2"]]]}
    [case] = locomo.load(edited(observation={"session_1_observation": observed}), ANNOTATED).cases
    first, second = case.history.sessions
    assert [each.sources for each in first.observations] == [("D1:1", "D1:3"), ("D1:2",)]
    assert (second.observations, second.summary[:10]) == (None, "On 22 June")


def test_a_broken_observation_is_placed_and_only_read_on_request(edited):
    path = edited(observation={"session_1_observation": {"Odile": [["She rents."]]}})
    assert locomo.load(path).cases
    with pytest.raises(
        InputError, match=r"session_1_observation\.Odile\[0\]: must be a text and its turn ids"
    ):
        locomo.load(path, ANNOTATED)


def test_each_speaker_has_one_question_about_all_of_their_events(edited):
    dataset = locomo_events.load(locomo_events.SAMPLE)
    assert dataset.info.sample
    assert "reconstruction" in dataset.info.label
    assert [len(item.gold.rubric) for item in dataset.cases[0].items] == [3, 3]
    with pytest.raises(InputError, match="holds no event_summary"):
        locomo_events.load(edited(event_summary={}))


def test_generated_data_says_that_a_model_labelled_it(edited):
    assert locomo.load(edited(labels="model-labelled")).info.label.startswith("model-labelled")


@pytest.mark.parametrize("name", ["locomo10.json", "locomo10_2024-08-02.zip"])
def test_the_releases_annotations_and_events_are_recognised(test_data, name):
    events = locomo_events.load(test_data / "locomo" / name)
    sessions = [session for case in events.cases for session in case.history.sessions]
    assert events.info.canonical
    assert sum(len(session.observations) for session in sessions) == 2541
    assert sum(len(item.gold.rubric) for case in events.cases for item in case.items) == 668


def test_an_edited_summary_makes_an_edited_copy(test_data, tmp_path):
    entries = json.loads((test_data / "locomo/locomo10.json").read_bytes())
    entries[3]["session_summary"]["session_2_summary"] = "Nothing happened."
    (path := tmp_path / "edited.json").write_text(json.dumps(entries))
    assert locomo.load(path, ANNOTATED).info.label == "edited copy of LoCoMo"
