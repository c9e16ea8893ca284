import os
import types

import pytest


@pytest.fixture(scope="session")
def daemon(request):
    """CKD_TEST_SOCKET names an idle daemon to use instead, such as one on a GPU."""
    if socket := os.environ.get("CKD_TEST_SOCKET"):
        return types.SimpleNamespace(socket=socket)
    return request.getfixturevalue("daemon")
