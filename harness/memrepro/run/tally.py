"""A run's calls, added up as they are read, so that none need be kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from memrepro.core.models import ROLES, Call, Role, Stage, Usage, total_usage
from memrepro.core.results import Note, ServedModel, Spend

HELD = 32  # usages are summed once this many wait


class Tally:
    def __init__(self, calls: Iterable[Call]) -> None:
        self._usages: dict[str, dict[tuple[str, Stage, Role], list[Usage]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._served: Counter[tuple[Role, str | None, str | None, tuple[str, ...]]] = Counter()
        self._models: dict[tuple[str, Role], set[str]] = defaultdict(set)
        for call in calls:
            origin = call.origin
            usages = self._usages[origin.arm][origin.case, origin.stage, call.role]
            usages.append(call.usage)
            if call.status == "ok":
                self._served[call.role, call.served_model, call.served_host, tuple(call.adjustments)] += 1
                self._models[origin.arm, call.role].update(filter(None, [call.served_model]))
            if len(usages) == HELD:
                usages[:] = [total_usage(usages)]

    def spend(self, arm: str) -> list[Spend]:
        return [
            Spend(case=case, stage=stage, role=role, usage=total_usage(usages))
            for (case, stage, role), usages in sorted(self._usages[arm].items())
        ]

    def mixed_models(self, arm: str) -> Iterator[Note]:
        """One name can hide two models: an alias that moved, or another server behind --base-url."""
        for role in ROLES:
            if len(names := sorted(self._models[arm, role])) > 1:
                yield Note(
                    code="mixed-models", message=f"The {role} role was served by {' and '.join(names)}."
                )

    def served(self) -> list[ServedModel]:
        return [
            ServedModel(role=role, model=model, host=host, adjustments=list(adjustments), calls=count)
            for (role, model, host, adjustments), count in sorted(self._served.items(), key=str)
        ]
