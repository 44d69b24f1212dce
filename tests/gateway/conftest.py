import shutil
from contextlib import closing
from importlib.util import find_spec

import pytest

from tests.support import require


@pytest.fixture
def prosody(tmp_path):
    require(shutil.which("prosody") and find_spec("slixmpp"), "Prosody and slixmpp")
    from tests.gateway.jabber import Prosody

    with closing(Prosody(tmp_path / "prosody")) as server:
        server.start()
        yield server
