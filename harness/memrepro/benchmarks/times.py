"""Only tests/inputs imports this."""

from datetime import datetime

from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.records import Time


def time_of(field: Field) -> datetime:
    return field.where.validate(Time, field.value).time
