"""ckctl top, the probe, and the metrics, with Prometheus's own parser as their judge."""

import contextlib
import fcntl
import os
import pty
import re
import resource
import signal
import socket
import struct
import subprocess
import termios
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from ckctl import ckctl, command
from prometheus_client.parser import text_string_to_metric_families
from supervised import Unit
from support import BUILD, ROOT, eventually, refused, whole
from test_publishing import needs_root

import ckclient

HOSTILE = 'a"b\\c\n\x1b[2J\u009b\u202e café'
ESCAPED = r'a"b\c\x0a\x1b[2J\xc2\x9b\xe2\x80\xae café'
CLEAR = b"\x1b[H\x1b[J"
NOBODY = 65534
A = whole(4, 4)

open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class Metered(Unit):
    def __init__(self, config):
        super().__init__("--config", config)
        self.config = config

    def reload(self, text):
        self.config.write_text(text)
        self.process.popen.send_signal(signal.SIGHUP)
        self.process.hear("READY=1")

    @property
    def url(self):
        return re.findall(r"http://\S+", self.process.log)[-1]


@pytest.fixture
def metered(tmp_path):
    with Metered(tmp_path / "ckd.conf") as unit:
        unit.config.write_text("metrics = 0\n")
        unit.start()
        yield unit
        assert unit.process.end(signal.SIGTERM) == 0


def scrape(daemon):
    with open_url(daemon.url) as reply:
        text = reply.read().decode()
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    assert len({(each.name, *each.labels.items()) for each in samples}) == len(samples)
    return samples


def values(daemon, name, **labels):
    return [
        each.value
        for each in scrape(daemon)
        if each.name == name and labels.items() <= each.labels.items()
    ]


def top(daemon, *words, **environment):
    return ckctl(daemon, "top", "--interval", 0.05, *words, **environment)


@contextlib.contextmanager
def kept_busy(work):
    def repeat():
        while not done.is_set():
            work()

    done = Event()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        outcome.result()


def test_top_shows_who_does_what(own_daemon):
    def work():
        with ckclient.policy("background"):
            busy.gemm(A, A)

    with (
        ckclient.connect(own_daemon.socket, label="idle") as idle,
        ckclient.connect(own_daemon.socket, label="busy") as busy,
    ):
        held = idle.constant(whole(256, 256)), idle.zeros(512, "float32", memory="device")
        with kept_busy(work):
            while (report := top(own_daemon, "--json"))["clients"][0]["runs"] == 0:
                pass
        del held
    first, second = report["clients"]
    assert (first["label"], first["pid"], first["uid"]) == ("busy", os.getpid(), os.getuid())
    assert (first["priority"], first["batch_size"], first["failures"]) == ("background", 1, 0)
    assert first["rate"] == pytest.approx(first["runs"] / report["seconds"], rel=1e-4)
    assert 0 < first["p50_us"] <= first["p99_us"]
    assert (second["label"], second["runs"], second["p50_us"]) == ("idle", 0, None)
    assert (second["constant_bytes"], second["device_bytes"]) == (256 * 256 * 4, 2048)
    (device,) = report["devices"]
    assert 0 <= device["load"] <= 1
    assert 256 * 256 * 4 >= device["pool_used"] - 2048 >= 0


def test_a_report_covers_only_its_interval(metered):
    with ckclient.connect(metered.socket) as ck:
        ck.gemm(A, A)
        eventually(lambda: values(metered, "ckd_device_runs_total") == [1])
        report = top(metered, "--json")
    assert [each["runs"] for each in report["clients"] + report["devices"]] == [0, 0]


def test_labels_are_escaped_except_in_json(metered):
    with (
        ckclient.connect(metered.socket, label=HOSTILE),
        ckclient.connect(metered.socket, label=ESCAPED),
        ckclient.connect(metered.socket, label="é" * 100),
    ):
        labels = [each["label"] for each in top(metered, "--json")["clients"]]
        assert labels == [HOSTILE, ESCAPED, "é" * 31]
        assert top(metered, LC_ALL="C.UTF-8").count(ESCAPED) == 2
        assert top(metered, LC_ALL="C").isascii()
        assert values(metered, "ckd_clients", label=ESCAPED) == [2]


@contextlib.contextmanager
def top_on_a_terminal(daemon):
    """Gives a function that reads its next whole frame, on a terminal of 8 rows."""

    def next_frame():
        nonlocal unread
        while unread.count(CLEAR) < 2:
            unread += os.read(screen, 4096)
        _, frame, rest = unread.split(CLEAR, 2)
        unread = CLEAR + rest
        return frame

    unread = b""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 8, 80, 0, 0))
    process = subprocess.Popen(command(daemon, "top", "--interval", 0.01), stdout=terminal)
    os.close(terminal)
    try:
        yield next_frame
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def test_top_refreshes_on_a_terminal_and_fits_it(metered):
    for _ in range(5):
        metered.connect(label="worker")
    with top_on_a_terminal(metered) as next_frame:
        for frame in next_frame(), next_frame():
            assert (frame.count(b"\n"), frame.count(b"worker")) == (7, 2)
            assert b"and 3 more" in frame


def test_top_outlives_a_restart(metered):
    metered.connect().gemm(A, A)
    eventually(lambda: values(metered, "ckd_device_runs_total") == [1])
    with top_on_a_terminal(metered) as next_frame:
        next_frame()
        metered.restart()
        metered.connect(label="afterwards")
        while b"afterwards" not in (frame := next_frame()):
            assert re.search(rb"\n  0 +0% +0.0 ", frame)


def test_top_lists_more_clients_than_one_reply_holds(own_daemon):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    labels = [str(number) for number in range(1030)]
    with contextlib.ExitStack() as stack:
        for label in labels:
            stack.enter_context(ckclient.connect(own_daemon.socket, label=label))
        assert [each["label"] for each in top(own_daemon, "--json")["clients"]] == labels


@needs_root
def test_a_user_sees_only_its_own_clients(own_daemon):
    own_daemon.folder.chmod(0o755)
    own_daemon.socket.chmod(0o666)
    program = own_daemon.folder / "ckctl"  # that user may not reach the build
    program.write_bytes(command(own_daemon)[0].read_bytes())
    program.chmod(0o755)
    with ckclient.connect(own_daemon.socket, label="of root"):
        os.seteuid(NOBODY)
        try:
            guest = ckclient.connect(own_daemon.socket, label="of nobody")
        finally:
            os.seteuid(0)
        with guest:
            words = [program, *command(own_daemon, "top", "--interval", 0.01)[1:]]
            theirs, ours = subprocess.check_output(words, user=NOBODY, text=True), top(own_daemon)
    assert "of nobody" in theirs
    assert "of root" not in theirs
    assert "of nobody" in ours
    assert "of root" in ours


def test_status_is_a_probe(own_daemon):
    assert ckctl(own_daemon, "status", "--probe", "--timeout", 600).count("\n") == 1
    with own_daemon.stopped():
        for words in ["--probe"], []:
            report = ckctl(own_daemon, "status", *words, "--timeout", 0.05, "--json", status=1)
            assert report["error"] == "CK_ERR_TIMEOUT"
    with own_daemon.killed():
        words = "status", "--probe", "--timeout", 600, "--json"
        assert ckctl(own_daemon, *words, status=1, CKD_WAIT="3600")["error"] == "CK_ERR_CONNECT"


def test_counts_outlast_their_clients(metered):
    for _ in range(2):
        with ckclient.connect(metered.socket, label="worker") as ck:
            for _ in range(5):
                ck.gemm(A, A)
            with refused("outside the axis", "CK_ERR_RANGE"):
                ck.take(A, whole(1, dtype="int64") + 100)
    eventually(lambda: values(metered, "ckd_clients", label="worker") == [0])
    ours = {"label": "worker", "uid": str(os.getuid())}
    assert values(metered, "ckd_run_failures_total", **ours) == [2]
    assert values(metered, "ckd_run_duration_seconds_count", **ours) == [12]
    assert values(metered, "ckd_run_batch_sizes_total", **ours) == [12]
    assert values(metered, "ckd_device_runs_total") == [12]
    (busy,) = values(metered, "ckd_device_busy_seconds_total")
    (total,) = values(metered, "ckd_run_duration_seconds_sum", **ours)
    assert 0 < busy <= total

    # The sum lies between what the buckets' two edges give.
    least = most = below = floor = 0
    for each in scrape(metered):
        if each.name.endswith("_bucket") and ours.items() <= each.labels.items():
            count, ceiling = each.value - below, float(each.labels["le"])
            assert count >= 0
            least, most = least + count * floor, most + (count and count * ceiling)
            below, floor = each.value, ceiling
    assert below == 12
    assert least <= total <= most


def test_labels_cannot_multiply_the_series(metered):
    with contextlib.ExitStack() as stack:
        for number in range(40):
            stack.enter_context(ckclient.connect(metered.socket, label=f"worker {number}"))
        assert values(metered, "ckd_clients") == [8] + [1] * 32
    eventually(lambda: sum(values(metered, "ckd_clients")) == 0)
    with ckclient.connect(metered.socket, label="newcomer"):
        assert values(metered, "ckd_clients", label="newcomer") == [1]
        assert len(values(metered, "ckd_clients")) == 33


def test_a_stalled_scraper_holds_up_nothing(metered):
    address = "127.0.0.1", int(re.fullmatch(r"http://127.0.0.1:(\d+)/metrics", metered.url)[1])
    with (
        socket.create_connection(address) as mute,
        socket.create_connection(address) as deaf,
        ckclient.connect(metered.socket) as ck,
    ):
        mute.sendall(b"GET /met")
        deaf.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        ck.gemm(A, A)
        assert values(metered, "ckd_device_clients") == [1]
        with pytest.raises(urllib.error.HTTPError, match="404"):
            open_url(metered.url + "/more")
        with pytest.raises(urllib.error.HTTPError, match="405"):
            open_url(metered.url, b"")
        assert metered.process.end(signal.SIGTERM) == 0


def test_a_reload_moves_the_metrics_and_a_taken_port_stops_no_client(metered):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        metered.reload(f"metrics = localhost:{rival.getsockname()[1]}")
        assert "Address already in use" in metered.process.log
        metered.connect().gemm(A, A)
    metered.reload("metrics = 0")
    eventually(lambda: values(metered, "ckd_device_runs_total") == [1])


def test_there_is_no_port_unless_one_is_set(metered):
    def listens():
        process = Path(f"/proc/{metered.process.popen.pid}")
        rows = (process / "net/tcp").read_text().splitlines()
        sockets = {f"socket:[{row.split()[9]}]" for row in rows}
        return any(each.resolve().name in sockets for each in (process / "fd").iterdir())

    assert listens()
    metered.reload("")
    assert not listens()
    metered.restart()
    assert not listens()


def test_every_line_of_the_packaged_file_works(tmp_path):
    text = (ROOT / "packaging/ckd.conf").read_text()
    (tmp_path / "ckd.conf").write_text(re.sub(r"(?m)^#(?=[a-z])", "", text))
    ckd = BUILD / "bin/ckd"
    subprocess.run([ckd, "--config", tmp_path / "ckd.conf", "--check-config"], check=True)
    settings = subprocess.check_output([ckd, "--help"], text=True).split("\n\n")[2]
    names = re.findall(r"(?m)^  --(\S+)", settings)
    assert "backend" in names
    assert [name for name in names if f"\n#{name} = " not in text] == []
