import pytest

from memrepro.scoring.replies import looks_like_error


@pytest.mark.parametrize(
    "answer",
    [
        "[ERROR]",
        "[PARSE ERROR] Loading config",
        "[TIMEOUT]",
        "Error: connection refused",
        "Error code: 429 - {'error': {}}",
        "API call failed after 3 retries: HTTP 500",
        "\u26a0\ufe0f HTTP 502: upstream",
        "503 Service Unavailable",
        "openai.RateLimitError: slow down",
        'Starting\nTraceback (most recent call last):\n  File "a.py", line 1',
        '{"error": {"message": "no"}}',
    ],
)
def test_an_error_is_noticed(answer):
    assert looks_like_error(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "500",
        "I don't know.",
        "Trial and error",
        "Error handling, which she learned in May",
        "Terror: a novel",
        "He fixed a TypeError: the list was empty.",
        "HTTP 404 pages were his first project",
        "[Error](https://example.org) is the album",
        '{"error": null, "answer": "Lisbon"}',
    ],
)
def test_an_answer_is_left_alone(answer):
    assert not looks_like_error(answer)
