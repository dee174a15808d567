import asyncio

import pytest
from pytest_asyncio import is_async_test

from tests.diagnosis.world import World

UNIT_SECONDS = 60  # only against a hang; the lab and whole processes keep the limit in pyproject.toml


def pytest_collection_modifyitems(items):
    for item in items:
        is_unit = not item.get_closest_marker("lab") and item.path.parent.name != "serve"
        if is_unit and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(UNIT_SECONDS))


@pytest.fixture(autouse=True)
def check_async_tests_for_leaks(request):
    """Being autouse, the check is set up first, and so runs after every other fixture has closed."""
    if is_async_test(request.node):
        request.getfixturevalue("no_task_is_left")


@pytest.fixture
async def no_task_is_left():
    yield
    if left := asyncio.all_tasks() - {asyncio.current_task()}:
        _, left = await asyncio.wait(left, timeout=1)  # a cancelled task needs a turn of the loop to end
    assert not left, "the test leaked an asyncio task"


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)
