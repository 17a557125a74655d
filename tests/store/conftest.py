import pytest

from tests.support.rows import two_tasks
from watchkeep.store.store import Store


@pytest.fixture
async def store(location):
    async with Store(location) as store:
        await store.write(two_tasks)
        yield store
