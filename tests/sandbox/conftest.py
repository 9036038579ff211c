import pytest
from support import guest as sandbox


@pytest.fixture(scope="session")
def guest_image(harnesses):
    return sandbox.image()


@pytest.fixture
def hosts(site, guest_image):
    """Makes that many sandbox hosts."""
    guests, lives = [], []

    def make(count):
        for _ in range(count):
            guests.append(sandbox.Guest(site.root / f"guest{len(guests)}", guest_image))
        lives.extend(sandbox.LiveGuest(site, guest.wait()) for guest in guests[-count:])
        return lives[-count:]

    yield make
    for each in (*lives, *guests):
        each.close()


@pytest.fixture
def host(hosts):
    return hosts(1)[0]
