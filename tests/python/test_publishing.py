"""Published programs: their versions, their readers, and what the disk can do to them."""

import contextlib
import os
import resource
import shutil
import threading
import traceback

import numpy as np
import pytest
from support import ROOT, Daemon, check, eventually, refused, whole

import ckclient

X = whole(3, 8)
ALICE, BOB, STAFF = 61001, 61002, 61010


def weights(seed, columns=16):
    return whole(8, columns, seed=seed)


def layer(ck, seed=0, columns=16):
    b = ck.builder()
    x = b.input("x", "float32", [b.size("rows", 64), 8])
    b.output("y", b.gemm(x, weights(seed, columns), activation="relu"))
    return b.build()


def is_layer(program, seed=0, columns=16):
    check(program(x=X)["y"], np.maximum(X @ weights(seed, columns), 0))


def files(daemon):
    return sorted((daemon.folder / "programs").iterdir())


@contextlib.contextmanager
def child(work):
    """Runs `work` in a fork child, during the block."""
    pid = os.fork()
    if pid == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
            os._exit(1)
    try:
        yield
    finally:
        assert os.waitpid(pid, 0)[1] == 0


def in_child(work):
    with child(work):
        pass


@pytest.fixture
def ck(own_daemon):
    with ckclient.connect(own_daemon.socket) as client:
        yield client


def test_an_opened_program_is_like_a_built_one(ck):
    b = ck.builder()
    rows, width = b.size("rows", 64), b.size("width", 8)
    x = b.input("x", "float16", [rows, width])
    b.output("same", b.copy(x))
    b.output("twice", b.concat([x, x], 0))
    built = b.build()
    reference = built.publish("team/pair-1.0")
    opened = ck.open("team/pair-1.0")
    assert (built.reference, opened.reference) == (None, reference)
    for each in built, opened:
        assert each.sizes == {"rows": 64, "width": 8}
        assert each.inputs == {"x": np.float16}
        assert each.outputs == {"same": np.float16, "twice": np.float16}
        assert each.shapes == {
            "x": ("rows", "width"),
            "same": ("rows", "width"),
            "twice": (None, "width"),
        }
    shared = ck.array(X, "float16")
    check(opened.bind(x=shared)()["twice"], np.concatenate([X, X]), np.float16)


def test_a_handle_keeps_its_version(own_daemon, ck):
    first = layer(ck, 1).publish("m")
    opened = ck.open("m")
    second = layer(ck, 2).publish("m")
    assert [(v.reference, v.is_current, v.handles) for v in ck.published()] == [
        (second, True, 0),
        (first, False, 1),
    ]
    is_layer(opened, 1)
    is_layer(ck.open("m"), 2)
    is_layer(ck.open(first), 1)
    in_child(lambda: is_layer(opened, 1))
    with own_daemon.killed():
        pass
    in_child(lambda: is_layer(opened, 1))  # a child makes a connection of its own
    with ckclient.connect(own_daemon.socket) as later:
        assert [v.reference for v in later.published()] == [second, first]
        is_layer(later.open("m"), 2)


def test_old_versions_go_unless_they_are_open(own_daemon, ck):
    references = [layer(ck, 0).publish("m")]
    opened = ck.open("m")
    references += [layer(ck, seed).publish("m") for seed in range(1, 7)]
    assert [v.reference for v in ck.published()] == [*references[:2:-1], opened.reference]
    assert len(files(own_daemon)) == 5
    assert [v.is_loaded for v in ck.published()] == [True, False, False, False, True]
    assert layer(ck, 4).publish("m") == references[4] == ck.open("m").reference
    assert len(files(own_daemon)) == 5


def test_unpublishing(own_daemon, ck):
    layer(ck, 1).publish("m")
    ck.unpublish(layer(ck, 2).publish("m"))
    opened = ck.open("m")
    layer(ck, 3).publish("m")
    ck.unpublish("m")
    assert ck.published() == files(own_daemon) == []
    is_layer(opened, 1)
    for call in ck.open, ck.unpublish:
        with refused("is published as m$", "CK_ERR_NOT_FOUND"):
            call("m")
    del opened
    eventually(lambda: ck.info().devices[0].constant_bytes == 0)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("", "has 0 bytes"),
        ("m" * 97, "has 97 bytes"),
        ("m" * 5000000, "has 5000000 bytes"),
        ("../m", "byte 0x2e at position 0"),
        ("a b", "byte 0x20 at position 1"),
        ("m\x1b[2J", "byte 0x1b at position 1"),
        ("m@12", "byte 0x40 at position 1|16 lower-case hexadecimal digits"),
    ],
    ids=range(7),
)
def test_names_are_checked(daemon, name, says):
    with ckclient.connect(daemon.socket) as ck:
        for call in layer(ck).publish, ck.open, ck.unpublish:
            with refused(says):
                call(name)


def test_a_name_is_no_path(own_daemon, ck):
    names = ["a/../../b", "m" * 96]
    for name in names:
        layer(ck).publish(name)
    with own_daemon.killed():
        assert [each.suffix for each in files(own_daemon)] == [".ckp"] * 2
    with ckclient.connect(own_daemon.socket) as later:
        assert [v.name for v in later.published()] == names


def test_openers_share_one_program(own_daemon, ck):
    layer(ck).publish("m")
    with own_daemon.killed():
        pass
    clients = [ckclient.connect(own_daemon.socket) for _ in range(8)]
    opened = []
    threads = [threading.Thread(target=lambda c=c: opened.append(c.open("m"))) for c in clients]
    for step in threading.Thread.start, threading.Thread.join:
        for each in threads:
            step(each)
    device = clients[0].info().devices[0]
    assert (len(opened), device.programs) == (8, 1)
    assert device.constant_bytes == weights(0).nbytes


def as_user(daemon, user, groups, work):
    def become():
        os.setgroups(groups)
        os.setgid(user)
        os.setuid(user)
        with ckclient.connect(daemon.socket) as ck:
            work(ck)

    daemon.folder.chmod(0o711)
    daemon.socket.chmod(0o666)
    in_child(become)


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")


def is_hidden(ck, reference):
    with refused("no program that this user may read", "CK_ERR_NOT_FOUND"):
        ck.open(reference)


@needs_root
def test_readers(own_daemon, ck):
    def alice(ck):
        layer(ck).publish("own")
        layer(ck).publish("staff", group=STAFF)
        layer(ck).publish("bobs", group=BOB)
        layer(ck).publish("all", readers="all")

    def bob_sees(*names):
        def bob(ck):
            assert [v.name for v in ck.published()] == sorted(names)
            for name in names:
                is_layer(ck.open(name))
            for name in {"own", "staff", "bobs", "all"} - set(names):
                is_hidden(ck, name)
            assert ck.info().devices[0].programs == 1
            assert ck.info().devices[0].constant_bytes == weights(0).nbytes

        return bob

    as_user(own_daemon, ALICE, [], alice)
    as_user(own_daemon, BOB, [], bob_sees("all", "bobs"))
    assert len(ck.published()) == 4
    with own_daemon.killed():
        pass
    as_user(own_daemon, BOB, [STAFF], bob_sees("all", "bobs", "staff"))


@needs_root
def test_only_the_owner_changes_a_name(own_daemon, ck):
    def bob(ck):
        for call in layer(ck).publish, ck.unpublish:
            with refused("the name m belongs to another user", "CK_ERR_PERMISSION"):
                call("m")
        with refused("only the owner of m may publish it again", "CK_ERR_PERMISSION"):
            ck.open("m").publish("copy")

    as_user(own_daemon, ALICE, [], lambda ck: layer(ck).publish("m", readers="all"))
    as_user(own_daemon, BOB, [], bob)
    layer(ck, 1).publish("m")
    assert [v.owner for v in ck.published()] == [ALICE, ALICE]
    as_user(own_daemon, ALICE, [], lambda ck: ck.unpublish("m"))


@needs_root
@pytest.mark.parametrize("readers", [("owner", "all"), ("all", "owner")])
def test_an_old_version_needs_its_own_readers_and_the_current_ones(own_daemon, ck, readers):
    old, _ = (layer(ck, seed).publish("m", readers=who) for seed, who in enumerate(readers))
    as_user(own_daemon, BOB, [], lambda ck: is_hidden(ck, old))


@needs_root
def test_a_handle_does_not_follow_its_name_to_another_owner(own_daemon, ck):
    def run():
        with refused("is now another user's", "CK_ERR_NOT_FOUND"):
            opened(x=X)

    opened = ck.open(layer(ck).publish("m"))
    ck.unpublish("m")
    as_user(own_daemon, BOB, [], lambda ck: layer(ck).publish("m", readers="all"))
    in_child(run)


def test_the_disk_quota():
    with Daemon(None, "--user-published", "48K") as daemon, ckclient.connect(daemon.socket) as ck:
        layer(ck, 1, 1024).publish("a")
        with refused("limit user-published of 49152 bytes", "CK_ERR_LIMIT"):
            layer(ck, 2, 1024).publish("b")
        ck.unpublish("a")
        layer(ck, 2, 1024).publish("b")


def test_a_write_that_fails_changes_nothing(own_daemon, ck):
    reference, large = layer(ck).publish("m"), layer(ck, 1, 1 << 17)
    before = files(own_daemon)
    resource.prlimit(own_daemon.process.pid, resource.RLIMIT_FSIZE, (1 << 21, 1 << 21))
    with refused("cannot publish m: cannot write it: File too large", "CK_ERR_SYSTEM"):
        large.publish("m")
    assert (files(own_daemon), ck.open("m").reference) == (before, reference)
    layer(ck, 2).publish("m")


def test_a_kill_while_publishing_loses_nothing_acknowledged(own_daemon):
    columns = 1 << 16
    for _ in range(3):
        ck = ckclient.connect(own_daemon.socket, reconnect=0)
        programs = [layer(ck, seed, columns) for seed in range(3)]
        programs[0].publish("m")
        acknowledged = [0]

        def publish(programs=programs, acknowledged=acknowledged):
            with contextlib.suppress(ckclient.Error):
                while True:
                    programs[(acknowledged[0] + 1) % 3].publish("m")
                    acknowledged[0] += 1

        thread = threading.Thread(target=publish)
        thread.start()
        eventually(lambda: any(each.suffix != ".ckp" for each in files(own_daemon)))
        with own_daemon.killed():
            thread.join()
        with ckclient.connect(own_daemon.socket) as later:
            got = later.open("m")(x=X)["y"]
        seeds = acknowledged[0] % 3, (acknowledged[0] + 1) % 3
        assert any((got == np.maximum(X @ weights(s, columns), 0)).all() for s in seeds)
        assert all(each.suffix == ".ckp" for each in files(own_daemon))


def flip(at):
    return lambda data: data[:at] + bytes([data[at] ^ 2]) + data[at:][1:]


@pytest.mark.parametrize(
    ("spoil", "says", "status"),
    [
        (flip(0), "does not start as a program's does", "CK_ERR_INVALID"),
        (flip(8), "has format 3, and ckd .* reads format 1", "CK_ERR_UNSUPPORTED"),
        (flip(15), "header is corrupt", "CK_ERR_INVALID"),
        (flip(100), "constant buffer 0 fails its checksum", "CK_ERR_INVALID"),
        (flip(-20), "description fails its checksum", "CK_ERR_INVALID"),
        (lambda data: data[:-1], "ends early", "CK_ERR_INVALID"),
        (lambda data: b"", "ends early", "CK_ERR_INVALID"),
    ],
)
def test_a_damaged_file_fails_alone(own_daemon, ck, spoil, says, status):
    old = layer(ck, 1).publish("m")
    layer(ck, 2).publish("m")
    with own_daemon.killed():
        newest = files(own_daemon)[-1]
        newest.write_bytes(spoil(newest.read_bytes()))
        newest.with_name("stray").write_text("not a program")
    with ckclient.connect(own_daemon.socket) as later:
        with refused(says, status):
            later.open("m")
        assert [bool(v.damage) for v in later.published()] == [True, False]
        is_layer(later.open(old), 1)
        layer(later, 2).publish("m")
        is_layer(later.open("m"), 2)


def test_a_state_folder_that_cannot_be_used_stops_only_publishing(own_daemon):
    for folder, says in (own_daemon.folder, "another ckd"), (own_daemon.socket, "Not a directory"):
        with Daemon(None, "--state-dir", folder) as other, ckclient.connect(other.socket) as ck:
            is_layer(layer(ck))
            with refused(f"publishing is off: .*{says}", "CK_ERR_SYSTEM"):
                layer(ck).publish("m")


def test_a_file_of_the_first_format_still_opens(own_daemon):
    """Never write the file again: it stands for those that users have."""
    with own_daemon.killed():
        folder = ROOT / "tests/python/published"
        shutil.copytree(folder, own_daemon.folder / "programs", dirs_exist_ok=True)

    def ramp(*shape):
        return (np.arange(np.prod(shape)) % 7 - 3).reshape(shape).astype(np.float32) / 4

    ids = np.array([4, 0, 2])
    images = ramp(5, 2, 3, 3)[ids]
    features = np.maximum(np.einsum("nchw,fchw->nf", images, ramp(4, 2, 3, 3)), 0)
    logits = features @ ramp(4, 6) + ramp(6)
    normal = (logits - logits.mean(1, keepdims=True)) / np.sqrt(logits.var(1, keepdims=True) + 1e-5)
    scores = np.exp(2 * normal) / np.exp(2 * normal).sum(1, keepdims=True)
    with ckclient.connect(own_daemon.socket) as ck:
        got = ck.open("fixture@e759a806835b3ea4")(ids=ids)
    np.testing.assert_allclose(got["scores"], scores, rtol=1e-4)
    np.testing.assert_allclose(got["rest"], scores[1:].sum(0), rtol=1e-4)
