import pytest

from tests.support.serving import served


@pytest.fixture
async def server(board):
    async with served(board) as server:
        yield server
