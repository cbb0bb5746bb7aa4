import pytest

from tests.conftest import REMOTE

remote_only = pytest.mark.parametrize("backend", REMOTE, indirect=True, scope="session")


@pytest.fixture
def target(new_target):
    """In a test that is `remote_only`, where `any_db` is."""
    return new_target()
