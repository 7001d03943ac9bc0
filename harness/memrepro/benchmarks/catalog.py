"""What a benchmark's loader offers, and finding one by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from memrepro.core.dataset import Dataset
from memrepro.core.download import Pinned, cached, fetch
from memrepro.core.errors import DownloadError, InputError
from memrepro.core.manifests import validate
from memrepro.core.modules import named_module
from memrepro.core.record import Record

LoaderOptions = TypeVar("LoaderOptions", bound=Record)
PACKAGE = "memrepro.benchmarks.loaders"


@dataclass(frozen=True)
class Benchmark(Generic[LoaderOptions]):
    """Each module of `PACKAGE` exports one as `BENCHMARK`."""

    title: str
    load: Callable[[Path, LoaderOptions], Dataset]
    options: type[LoaderOptions]  # an experiment's [dataset] table
    sample: Path  # our own small file, which only a trial may fall back to
    # A pinned file, or a function that downloads several and returns their folder. None if there is none.
    release: Callable[[LoaderOptions], Pinned | Callable[[], Path] | None] = lambda _: None
    categories: Sequence[str] | None = None  # None where the data names its own
    question_details: Sequence[str] = ()  # keys of `Question.details`, which a reader's prompt may use
    # An arm's answers, by question id, as the lines of the leaderboard's file.
    submission: Callable[[Dataset, Mapping[str, str]], list[dict[str, Any]]] | None = None
    generated: bool = False  # made from its options, so `sample` is the benchmark itself


@dataclass(frozen=True)
class Source:
    """A benchmark with its options."""

    benchmark: Benchmark[Any]
    options: Record

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any]) -> "Source":
        benchmark = find_benchmark(name)
        return cls(benchmark, validate(benchmark.options, options, f"[dataset] of {name}"))

    @property
    def release(self) -> Pinned | Callable[[], Path] | None:
        return self.benchmark.release(self.options)

    def load(self, path: Path) -> Dataset:
        dataset = self.benchmark.load(path, self.options)
        options = self.options.model_dump(mode="json", exclude_defaults=True)
        return replace(dataset, info=dataset.info.model_copy(update={"options": options}))

    def cached(self) -> Path | None:
        return cached(release) if isinstance(release := self.release, Pinned) else None

    def find(self, data: Path | None, *, may_use_sample: bool) -> Path:
        if data:
            return data
        if self.benchmark.generated:
            return self.benchmark.sample
        cause, remedy = f"{self.benchmark.title} has no download", "Give your file's path with --data."
        try:
            if release := self.release:
                return fetch(release) if isinstance(release, Pinned) else release()
        except DownloadError as error:
            cause, remedy = error.cause, "Download it yourself, and give its path with --data."
        if may_use_sample:
            return self.benchmark.sample
        raise InputError(cause, remedy=remedy)


def find_benchmark(name: str) -> Benchmark[Any]:
    benchmark: Benchmark[Any] = named_module(PACKAGE, "benchmark", name).BENCHMARK
    return benchmark
