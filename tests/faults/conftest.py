import pytest
from support.trouble import Host


@pytest.fixture
def troubled(live):
    made = Host(live)
    yield made
    made.close()
