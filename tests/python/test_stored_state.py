"""Whatever happens to the cache or the state folder, the daemon serves and keeps its promises."""

import contextlib
import ctypes
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess

import numpy as np
import pytest
from supervised import CURSED_ROWS, Layer
from support import BUILD, check, eventually, refused, whole
from test_publishing import is_layer, layer

import ckclient

A = whole(192, 192, dtype=np.float16)
CLONE_NEWNS = 0x20000


class Disk:
    """A small file system of the test's own."""

    def __init__(self, path):
        self.path = path

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.path / "ballast").write_bytes(bytes(64 << 20))
        for number in range(os.statvfs(self.path).f_ffree):
            (self.path / f"ballast-{number}").touch()

    def clear(self):
        for each in self.path.glob("ballast*"):
            each.unlink()

    def protect(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)


@pytest.fixture
def on_disk(tmp_path):
    """Moves a unit's folders to a disk, which only this process and its children see."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        pytest.skip("only root can mount a file system")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    options = "size=32m,nr_inodes=64"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", tmp_path], check=True)

    def move(unit):
        if unit.cache.exists():
            shutil.move(unit.cache, tmp_path)
        unit.cache, unit.state = tmp_path / "cache", tmp_path / "state"
        return Disk(tmp_path)

    yield move
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def specialise(ck, a=A):
    """Has the daemon build a kernel, and use it."""
    ck.gemm(a, a)
    eventually(lambda: ck.info().devices[0].compiling == 0)
    check(ck.gemm(a, a), a.astype(np.float32) @ a, np.float16)
    assert "hopper" in ck.info().last_kernel


def compiles_of_a_restart(unit):
    before = unit.compiles
    unit.restart()
    specialise(unit.connect())
    return unit.compiles - before


def stored(ck):
    return [(each.name, each.hash) for each in ck.published()]


def test_a_disk_that_fills_while_it_serves(emulated, on_disk):
    unit = emulated()
    disk = on_disk(unit)
    unit.start()
    ck = unit.connect()
    Layer(ck).program.publish("kept")
    before = stored(ck)

    disk.fill()
    specialise(ck)
    with refused("cannot publish kept: .*No space left on device", "CK_ERR_SYSTEM"):
        Layer(ck, 1).program.publish("kept")
    assert compiles_of_a_restart(unit) == 1
    ck = unit.connect()
    assert stored(ck) == before
    Layer(ck, program=ck.open("kept")).run()

    disk.clear()
    Layer(ck, 1).program.publish("kept")
    assert [compiles_of_a_restart(unit) for _ in range(2)] == [1, 0]


def test_a_disk_that_is_full_at_the_first_start(units, on_disk):
    unit = units()
    disk = on_disk(unit)
    disk.fill()
    unit.start()
    ck = unit.connect()
    with refused("publishing is off: .*No space left on device", "CK_ERR_SYSTEM"):
        layer(ck).publish("m")
    is_layer(layer(ck))
    disk.clear()
    layer(ck).publish("m")
    unit.restart()
    is_layer(unit.connect().open("m"))


def test_faults_are_recorded_on_a_full_disk(emulated, on_disk):
    unit = emulated()
    disk = on_disk(unit)
    unit.start()
    disk.fill()
    for _ in range(2):
        with pytest.raises(ckclient.Error):
            Layer(unit.connect()).run(CURSED_ROWS)
        assert unit.process.end() == 3
        unit.start()
    with refused("is quarantined", "CK_ERR_QUARANTINED"):
        Layer(unit.connect()).run()


def test_a_read_only_disk_is_still_read(emulated, on_disk):
    unit = emulated()
    disk = on_disk(unit)
    unit.start()
    Layer(unit.connect()).program.publish("kept")
    unit.process.end(signal.SIGTERM)
    disk.protect()

    assert compiles_of_a_restart(unit) == 1
    ck = unit.connect()
    with refused("Read-only file system", "CK_ERR_SYSTEM"):
        Layer(ck, 1).program.publish("kept")
    with refused("Read-only file system", "CK_ERR_SYSTEM"):
        ck.unpublish("kept")
    Layer(ck, program=ck.open("kept")).run()


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"?" * path.stat().st_size)


def replace_its_tables(path):
    with contextlib.closing(sqlite3.connect(path)) as cache:
        cache.executescript("DROP TABLE kernels; CREATE TABLE kernels (name TEXT)")


@pytest.mark.parametrize("spoil", [os.remove, overwrite, replace_its_tables])
def test_a_cache_that_is_spoiled_while_it_serves_is_made_afresh(emulated, spoil):
    unit = emulated()
    unit.start()
    spoil(unit.cache / "kernels.sqlite")
    specialise(unit.connect())
    with contextlib.closing(sqlite3.connect(unit.cache / "kernels.sqlite")) as cache:
        assert cache.execute("SELECT count(code) FROM kernels").fetchone() == (1,)


def test_a_cache_that_cannot_be_opened_at_the_start_is_used_once_it_can(emulated):
    unit = emulated()
    path = unit.cache / "kernels.sqlite"
    aside = path.rename(unit.folder / "aside")
    path.mkdir()
    assert unit.start().log.count("the kernel cache") == 1
    path.rmdir()
    aside.rename(path)
    specialise(unit.connect())
    assert compiles_of_a_restart(unit) == 0


# Each is a seed to publish as "m", or None to remove the name. They replace the first version of a
# name that has four, publish an earlier one again, and unpublish.
CHANGES = [4, 2, None]


def versions_after(versions, change):
    return [] if change is None else [change, *(v for v in versions if v != change)][:4]


def versions_in(ck, references):
    """Newest first, and each must work."""
    seeds = [references[f"{name}@{digits}"] for name, digits in stored(ck)]
    for seed, (name, digits) in zip(seeds, stored(ck), strict=True):
        is_layer(ck.open(f"{name}@{digits}"), seed)
    return list(dict.fromkeys(seeds))


@pytest.mark.parametrize("mishap", ["DISK_SHIM_KILL", "DISK_SHIM_FAIL"])
def test_a_mishap_at_any_point_of_publishing_loses_nothing_acknowledged(units, mishap):
    unit = units()
    unit.start()
    ck = unit.connect()
    references = {layer(ck, 4).publish("m"): 4}
    references |= {layer(ck, seed).publish("m"): seed for seed in range(4)}
    original = shutil.copytree(unit.state, unit.folder / "original")
    preload = f"{os.environ.get('LD_PRELOAD', '')} {BUILD / 'tests/disk_shim.so'}"
    asan = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"

    for nth in itertools.count(1):
        unit.process.end(signal.SIGKILL)
        shutil.rmtree(unit.state)
        shutil.copytree(original, unit.state)
        spoiled = unit.start(
            "env", f"LD_PRELOAD={preload}", f"ASAN_OPTIONS={asan}", f"{mishap}={nth}"
        )
        ck, before = unit.connect(), [3, 2, 1, 0]
        with contextlib.suppress(ckclient.Error):
            for change in CHANGES:
                after = versions_after(before, change)
                ck.unpublish("m") if change is None else layer(ck, change).publish("m")
                before = after
        if mishap == "DISK_SHIM_FAIL":
            is_layer(layer(ck))

        unit.restart()
        found = versions_in(unit.connect(), references)
        if after:  # an older version may outstay its time
            assert found[:4] == before or (found[:4] == after and mishap == "DISK_SHIM_KILL")
        else:  # the oldest go first
            assert found == before[: len(found)]
        assert not list(unit.state.glob("programs/draft-*"))
        if "disk shim: spoiled" not in spoiled.log:
            break
    assert nth > 20
    assert found == []
