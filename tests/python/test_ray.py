"""A Ray cluster of two nodes on loopback, with a daemon each."""

import contextlib
import os
import signal
import sys
import tempfile

import embedding
import pytest
from support import ROOT, Daemon

import ckclient

os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # or other tests would starve them
    # Otherwise Ray finds its own address by a route to a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
pytestmark = pytest.mark.filterwarnings("ignore")
ray = pytest.importorskip("ray")
pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(scope="module")
def daemons():
    from ray.cluster_utils import Cluster

    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("MINILM_FOLDER", str(embedding.folder()))
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
        patch.setenv("RAY_TMPDIR", folder)
        # Even with the dashboard and usage reports off, this process asks the clouds' metadata
        # services where it is, and tells Ray's makers that reports are off.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        found = [stack.enter_context(Daemon()) for _ in range(2)]
        cluster = Cluster(enable_token_auth=False)
        stack.callback(cluster.shutdown)
        for i, daemon in enumerate(found):
            patch.setenv("CKD_SOCKET", str(daemon.socket))  # its workers inherit it
            cluster.add_node(
                node_ip_address="127.0.0.1",
                num_cpus=2,
                resources={f"node{i}": 9, "TPU": 0},  # a TPU's type would come from metadata too
                include_dashboard=False,
                no_monitor=True,
            )
        ray.init(cluster.address, _node_ip_address="127.0.0.1")
        stack.callback(ray.shutdown)
        yield found


def test_tasks_and_actors_get_their_own_node_s_model(daemons):
    def load(ck):
        b = ck.builder()
        b.output("y", b.sum(b.input("x", "float32", [3])))
        return b.build()

    def total(model=None):
        model = model or ckclient.local_model("total", load)
        return float(model(x=[1, 2, 3])["y"])

    @ray.remote
    class Actor:
        def total(self, model):
            return total(model)

    for i, daemon in enumerate(daemons):
        there = {"resources": {f"node{i}": 1}}
        with ckclient.connect(daemon.socket) as ck:
            before = ck.info().devices[0].runs
            assert ray.get(ray.remote(total).options(**there).remote()) == 6
            actor = Actor.options(**there).remote()
            assert ray.get(actor.total.remote(ckclient.local_model("total", load))) == 6
            assert ck.info().devices[0].runs == before + 2


def test_the_example_loses_no_row_when_a_worker_is_killed(daemons, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    import ray_embed

    ray.cloudpickle.register_pickle_by_value(ray_embed)  # as it would be if it were __main__
    killed = tmp_path / "killed"

    class Doomed(ray_embed.AddEmbeddings):
        def __call__(self, rows):
            result = super().__call__(rows)
            if 350 in rows["id"].to_pylist() and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    texts = [None if i % 50 == 7 else f"Row {i % 23}" + " again" * (i % 2) for i in range(600)]
    (tmp_path / "in").mkdir()
    table = pa.table({"id": range(600), "text": texts})
    for first in range(0, 600, 100):
        parquet.write_table(table.slice(first, 100), tmp_path / f"in/{first}.parquet")
    monkeypatch.setattr(ray_embed, "AddEmbeddings", Doomed)
    monkeypatch.setattr(sys, "argv", ["ray_embed.py", f"{tmp_path}/in", f"{tmp_path}/out"])
    ray.data.DataContext.get_current().wait_for_min_actors_s = 500
    ray_embed.main()

    assert killed.exists()
    result = parquet.read_table(tmp_path / "out").sort_by("id")
    assert result.select(["id", "text"]).equals(table)
    assert result["embedding"].is_null().equals(result["text"].is_null())
    result = result.drop_null()
    embedding.check_embeddings(result["embedding"].to_pylist(), result["text"].to_pylist())
    for daemon in daemons:
        with ckclient.connect(daemon.socket) as ck:
            assert "all-MiniLM-L6-v2" in [each.name for each in ck.published()]
