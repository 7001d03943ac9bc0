"""One answer put to a grader, with a judge that is a function of what it is sent."""

from functools import cache

from memrepro.benchmarks.catalog import Source
from memrepro.plan.protocol import load_protocol, resolve_prompts
from memrepro.scoring.graders import GraderInput, find_grader


def sample(benchmark, **options):
    source = Source.of(benchmark, options)
    return source.load(source.benchmark.sample)


def items_of(dataset):
    return {item.id: item for case in dataset.cases for item in case.items}


@cache
def _protocol(name):
    protocol = load_protocol(name)
    return protocol, resolve_prompts(protocol)


async def hear(protocol_name, item, answer, judge):
    """The grade, and the last message of each call. `judge` is a reply, or a function of that message."""
    (protocol, prompts), asked = _protocol(protocol_name), []

    async def send(messages):
        asked.append(text := messages[-1]["content"])
        return judge(text) if callable(judge) else judge

    given = GraderInput(item.question.text, item.gold, answer, protocol, prompts, send)
    return await find_grader(protocol).grade(given), asked
