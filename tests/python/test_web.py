"""docs/examples/embedding_service.py on gunicorn, over loopback."""

import concurrent.futures
import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys

import embedding
import pytest
from support import ROOT

import ckclient

pytest.importorskip("flask")
pytest.importorskip("gunicorn")


@contextlib.contextmanager
def gunicorn(daemon, home, *options):
    """Gives its port, which listens from the start."""
    environment = {"CKD_SOCKET": str(daemon.socket), "MINILM_FOLDER": str(embedding.folder())}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        own = ["--bind", f"fd://{fd}", "--timeout", "0", "--chdir", ROOT / "docs/examples"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *own, *options, "embedding_service:app"],
            env=os.environ | environment | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)},
            pass_fds=[fd],
        )
    try:
        yield port
    finally:
        server.terminate()
        server.wait()


def ask(port, body, method="POST", path="/embed"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as link:
        link.request(method, path, json.dumps(body) if isinstance(body, dict | list) else body)
        response = link.getresponse()
        return response.status, json.load(response)


def check_answer(port, texts):
    status, answer = ask(port, {"texts": texts})
    assert status == 200, answer
    embedding.check_embeddings(answer["embeddings"], texts)


@pytest.fixture(scope="module")
def port(daemon, tmp_path_factory):
    with gunicorn(daemon, tmp_path_factory.mktemp("home"), "--preload", "--workers", "3") as port:
        yield port


def test_preloaded_workers_share_one_program(port, ck):
    requests = [[f"Request {i} is about cats.", "A" + " long" * i] for i in range(12)]
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda texts: check_answer(port, texts), requests))
    assert ck.info().devices[0].programs == 1


@pytest.mark.parametrize(
    "texts", [[], [""], ["Crème brûlée 東京 🙂\r\n\0", "x"], ["word " * 400], ["a"] * 64]
)
def test_any_text_is_embedded(port, texts):
    check_answer(port, texts)


def test_a_body_may_have_a_byte_order_mark(port):
    assert ask(port, '{"texts": ["é"]}\r\n'.encode("utf-8-sig")) == ask(port, {"texts": ["é"]})


BAD = {
    "nothing": (b"", 400, "not JSON"),
    "cut short": (b'{"texts": [', 400, "not JSON"),
    "Latin-1": (b'{"texts": ["\xe9"]}', 400, "not JSON"),
    "nested": (b"[" * 30000, 400, "not JSON"),
    "a list": (["a"], 400, '{"texts": ["..."]}'),
    "one text": ({"texts": "a"}, 400, "with a list"),
    "a number": ({"texts": ["a", 1]}, 400, "texts[1] is not a string"),
    "a surrogate": ({"texts": ["\ud800"]}, 400, "texts[0] has half"),
    "too many": ({"texts": ["a"] * 65}, 413, "65 texts; the most is 64"),
    "too long": (iter([b" " * (2**20 + 1)]), 413, "more than 1048576 bytes"),
}


@pytest.mark.parametrize(("body", "status", "says"), BAD.values(), ids=BAD)
def test_a_bad_request_is_told_why(port, body, status, says):
    got, answer = ask(port, body)
    assert got == status
    assert says in answer["error"]


def test_other_paths_and_methods_are_answered_in_json(port):
    assert (ask(port, None, "GET")[0], ask(port, None, path="/")[0]) == (405, 404)


def test_threaded_workers_without_preloading_outlive_a_restart(own_daemon, tmp_path):
    with gunicorn(own_daemon, tmp_path, "--workers", "1", "--threads", "2") as port:
        check_answer(port, ["Before."])
        with own_daemon.killed():
            pass
        check_answer(port, ["After."])
        with ckclient.connect(own_daemon.socket) as ck:
            assert len(ck.published()) == 1
