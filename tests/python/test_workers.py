"""Handing a model to other processes."""

import multiprocessing
import pickle
import subprocess
import sys

import pytest
from support import Daemon, check, refused, whole

import ckclient

W, X = whole(8, 4), whole(3, 8)


def load(ck, w=W):
    b = ck.builder()
    b.output("y", b.gemm(b.input("x", "float32", [b.size("rows", 64), 8]), w))
    return b.build()


def apply(model, x):
    return model(x=x)["y"]


def apply_local(x):
    return apply(ckclient.local_model("product", load), x)


@pytest.fixture
def default_daemon(own_daemon, monkeypatch):
    monkeypatch.setenv("CKD_SOCKET", str(own_daemon.socket))
    return own_daemon


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_published_model_can_be_an_argument(own_daemon, method):
    with (
        ckclient.connect(own_daemon.socket) as ck,
        multiprocessing.get_context(method).Pool(2) as pool,
    ):
        built = load(ck)
        built.publish("product")
        opened = ck.open("product")
        load(ck, -W).publish("product")  # both keep their version
        tasks = [(model, X + i) for i in range(4) for model in (built, opened)]
        for got, (_, x) in zip(pool.starmap(apply, tasks, 1), tasks, strict=True):
            check(got, x @ W)


def test_a_model_that_is_gone_fails_its_task_and_not_the_pool(ck):
    model = load(ck)
    ck.unpublish(model.publish("gone"))
    with multiprocessing.get_context("fork").Pool(1) as pool, refused("gone", "CK_ERR_NOT_FOUND"):
        pool.apply_async(apply, (model, X)).get(120)


def test_an_unpublished_model_says_how_to_pass_it(ck):
    with pytest.raises(TypeError, match=r"call publish\(\)"):
        pickle.dumps(load(ck))


def test_a_model_of_the_default_daemon_goes_to_the_receiver_s(default_daemon, monkeypatch):
    sent = pickle.dumps(ckclient.local_model("product", load))
    with Daemon() as other, ckclient.connect(other.socket) as there:
        load(there).publish("product")
        monkeypatch.setenv("CKD_SOCKET", str(other.socket))
        check(apply(pickle.loads(sent), X), X @ W)
        assert there.info().devices[0].runs == 1


def test_workers_that_start_together_share_one_version(default_daemon):
    with multiprocessing.get_context("fork").Pool(6) as pool:
        for got in pool.map(apply_local, [X] * 12, 1):
            check(got, X @ W)
    with ckclient.connect() as ck:
        assert [each.name for each in ck.published()] == ["product"]


def test_a_local_model_is_loaded_only_where_it_is_missing(default_daemon):
    with refused("product", "CK_ERR_NOT_FOUND"):
        ckclient.local_model("product")
    model = ckclient.local_model("product", load)
    assert ckclient.local_model("product", pytest.fail) is model
    check(apply(ckclient.local_model(model.reference, pytest.fail), X), X @ W)


def test_a_pinned_local_model_is_that_version_or_an_error(default_daemon, ck):
    pinned = load(ck).publish("pinned")
    with refused(f"not {pinned}", "CK_ERR_NOT_FOUND"):
        ckclient.local_model(pinned, lambda client: load(client, -W))
    assert ckclient.local_model(pinned, load).reference == pinned


def test_a_worker_imports_only_what_it_needs(default_daemon):
    ckclient.local_model("product", load)
    code = """if True:
        import sys, numpy
        before = set(sys.modules)
        import ckclient
        ckclient.local_model("product")(x=[[1] * 8])
        assert not {"asyncio", "dataclasses", "ml_dtypes"} & (set(sys.modules) - before)
        from ckclient import *
        assert Plan.__name__ == "Plan" and not hasattr(ckclient, "Step")"""
    subprocess.run([sys.executable, "-c", code], check=True)
