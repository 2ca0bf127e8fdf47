import asyncio

import pytest

from storage.database import facts
from storage.database.engine import LOCK_WAIT_S, open_database


@pytest.mark.slow
async def test_a_long_queue_of_writes_is_not_taken_for_a_locked_database(database_url):
    done = []

    async def write(number):
        async with database.write() as connection:
            await facts.put(connection, "last", number)
            await asyncio.sleep(1)
        done.append(number)

    async with open_database(database_url) as database:
        await asyncio.gather(*map(write, range(LOCK_WAIT_S + 2)))
    assert done == list(range(LOCK_WAIT_S + 2))
