import pytest

from tests.serve.pages.shop import running_shop


@pytest.fixture
async def shop(tmp_path):
    async with running_shop(tmp_path) as shop:
        yield shop
