"""Hindsight's own server, once its database is up: it would exit otherwise."""

import asyncio
import os

import asyncpg
from hindsight_api.main import main

from sidecar.server import wait_for


async def connect() -> None:
    await (await asyncpg.connect(os.environ["HINDSIGHT_API_DATABASE_URL"])).close()


if __name__ == "__main__":
    asyncio.run(wait_for(connect, OSError, asyncpg.CannotConnectNowError))
    main()
