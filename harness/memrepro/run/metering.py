"""A gateway whose calls go into a ledger."""

import sqlite3
from collections.abc import Mapping
from typing import Any

from memrepro.core.errors import RunStopped
from memrepro.core.models import Call, Role
from memrepro.gateway.endpoint import Endpoint
from memrepro.gateway.gateway import Gateway
from memrepro.run.ledger import Ledger

UNWRITABLE = "the ledger cannot be written"


def metered_gateway(ledger: Ledger, endpoints: Mapping[Role, Endpoint], **options: Any) -> Gateway:
    """It stops once the ledger fails, since a reply that cannot be kept would be paid for twice."""

    def record(call: Call) -> None:
        try:
            ledger.add_call(call)
        except sqlite3.Error:
            raise RunStopped(UNWRITABLE) from None

    def flush() -> None:
        try:
            ledger.commit()
        except sqlite3.Error:
            raise RunStopped(UNWRITABLE) from None

    return Gateway(endpoints, record=record, flush=flush, **options)
