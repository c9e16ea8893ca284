"""Weights, fallback, gradients, connections and publishing."""

import gc
import math
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from compiling import compiled, device, our_warnings, programs_built, quiet, runs, same
from support import eventually, refused
from torch import nn

import ckclient
import ckclient.torch

pytestmark = quiet
X = torch.linspace(-1, 1, 24).view(3, 8)


def network(seed=0):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 4))
    nn.init.normal_(model[1].bias)
    return model.eval()


@pytest.fixture(autouse=True)
def _inference():
    with torch.no_grad():
        yield


def exchange(model):
    model[1].weight.data, model[1].bias.data = model[1].bias.data, model[1].weight.data


CHANGES = {
    "in place": lambda m: m[0].weight.mul_(2),
    "one element, through .data": lambda m: m[0].weight.data[5].__setitem__(3, 9),
    "a new .data": lambda m: setattr(m[3].bias, "data", torch.ones(4)),
    "two exchanged": exchange,
    "a new parameter": lambda m: setattr(m[3], "bias", nn.Parameter(torch.zeros(4))),
    "a buffer": lambda m: m[1].running_mean.add_(1),
    "through NumPy": lambda m: m[3].bias.detach().numpy().fill(7),
    "through DLPack": lambda m: torch.from_dlpack(m[0].bias.data).fill_(3),
    "load_state_dict": lambda m: m.load_state_dict(network(1).state_dict()),
    "load_state_dict, assigning": lambda m: m.load_state_dict(network(2).state_dict(), assign=True),
}


def test_no_change_to_a_weight_is_missed_by_any_graph(ck):
    model = network()
    fast = compiled(model, ck, dynamic=False)
    for name, change in {"none": lambda _: None, **CHANGES}.items():
        before = model(X)
        change(model)
        assert name == "none" or not torch.allclose(model(X), before), name
        with programs_built() as built:
            for x in X, X[:2], X, X[:2]:
                same(fast(x), model(x))
        assert len(built) == 2, name


def test_a_weight_that_is_only_touched_is_not_sent_again(ck):
    model = network()
    fast = compiled(model, ck)
    fast(X)
    with programs_built() as built:
        model.load_state_dict(network().state_dict())
        same(fast(X), model(X))
    assert not built


def from_numpy(layer):
    array = layer.weight.detach().numpy().copy()
    layer.weight.data = torch.from_numpy(array)
    return lambda: array.fill(1)


def seen_by_numpy(layer):
    array = layer.weight.detach().numpy()
    return lambda: array.fill(1)


def shared_with_a_child(layer):
    layer.share_memory()

    def change():
        if not (child := os.fork()):
            layer.weight[0, 0] = 9
            os._exit(0)
        os.waitpid(child, 0)

    return change


@pytest.mark.parametrize("expose", [from_numpy, seen_by_numpy, shared_with_a_child])
def test_writes_that_pytorch_cannot_see(ck, expose):
    model, x = nn.Linear(1024, 512), torch.ones(1, 1024)
    change, fast = expose(model), compiled(model, ck)
    with our_warnings() as said:
        first = fast(x)
        change()
        same(fast(x), model(x))
    assert not torch.allclose(first, model(x))
    assert "reads 2 MB of weights on each call" in said[0]


def test_weights_mapped_from_a_checkpoint_are_watched_without_being_read(ck, tmp_path):
    model, x = nn.Linear(1024, 512), torch.ones(1, 1024)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    fast = compiled(model, ck)  # a warning would fail the test
    fast(x)
    model.weight.data.mul_(2)
    same(fast(x), model(x))

    model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    alias = model.state_dict()["weight"]
    with our_warnings():
        fast(x)
        alias.mul_(3)
        same(fast(x), model(x))
    assert torch.equal(model.weight, alias)


def test_modules_that_share_a_graph_keep_their_own_weights_until_freed(own_daemon):
    with ckclient.connect(own_daemon.socket) as ck:
        fast = compiled(lambda model, x: model(x), ck)
        one, other = network(1), network(2)
        with programs_built() as built:
            for model in one, other, one, other:
                same(fast(model, X), model(X))
        assert len(built) == device(ck).programs == 2
        del built[:], model, other
        gc.collect()
        eventually(lambda: device(ck).programs == 1)


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(8, 8), nn.Linear(8, 2)

    def forward(self, x):
        hidden = self.first(x)
        middle = torch.lgamma(hidden.T).T + hidden.median(1, keepdim=True).values
        return self.last(middle.relu() + hidden) * torch.rand(1)


def test_unsupported_operators_run_in_pytorch_with_one_warning(ck):
    model = Mixed()
    fast = compiled(model, ck, fallback=True)
    with our_warnings() as said:
        for rows in 3, 5, 6:
            x = torch.randn(rows, 8)
            torch.manual_seed(rows)
            with runs(ck, 2):
                got = fast(x)
            torch.manual_seed(rows)
            same(got, model(x), 1e-3)
    assert said == [
        "ckd leaves these operators to PyTorch, on the CPU: aten.lgamma, aten.median, aten.rand"
    ]
    with pytest.raises(Exception, match=r"ckd cannot run aten\.lgamma, aten\.median, aten\.rand"):
        compiled(model, ck)(X)


FALLBACKS = {
    "it multiplies integers": lambda x: x.long() @ x.long().T + 1,
    "only some of its results": lambda x: nn.functional.max_pool2d(x[None], 2, return_indices=True),
    "complex64": lambda x: torch.fft.fft(x + 1).abs() * 2,
    "aten.as_strided": lambda x: (x.T + 1)[1:].as_strided((2, 2), (3, 1)) * 2,
    "over 128 inputs and outputs": lambda x: [x + i for i in range(130)],
}


@pytest.mark.parametrize(("says", "function"), FALLBACKS.items(), ids=FALLBACKS)
def test_what_ckd_cannot_do_is_explained(ck, says, function):
    with our_warnings() as said:
        same(compiled(function, ck, fallback=True)(X), function(X))
    assert len(said) == 1
    assert says in said[0]


def test_aliases_mutations_and_layouts_are_as_in_pytorch(ck):
    model = nn.Module()
    model.register_buffer("calls", torch.zeros(1))

    def function(x, image):
        model.calls += 1
        x *= 2
        y = x + model.calls
        return y, y[1], x[0], image + 1

    fast = compiled(function, ck)
    image = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    with programs_built() as built:
        for call in 1, 2:
            x = X.clone()
            y, row, first, brighter = fast(x, image)
            same((x, y, model.calls.item(), brighter), (2 * X, 2 * X + call, call + 0.0, image + 1))
    assert len(built) == 1
    assert (row.data_ptr(), first.data_ptr()) == (y[1].data_ptr(), x.data_ptr())
    assert brighter.stride() == image.stride()


def test_numbers_that_vary_from_call_to_call(ck):
    def function(x, length, offset, factor):
        return (x[:length] * factor + (offset - len(x))) / math.sqrt(len(x))

    fast = compiled(function, ck, dynamic=True)
    for numbers in (2, 4, 0.5), (3, -5, 1.5), (2, 10**12, 2.5):
        x = torch.randn(6, 5)
        same(fast(x, *numbers), function(x, *numbers))
    with our_warnings():
        same(compiled(function, ck, True, True)(x, -2, 3, 2.0), function(x, -2, 3, 2.0))


def test_with_gradients_enabled_it_runs_but_refuses_backward(ck):
    model = network()

    def function(x):
        with torch.no_grad():
            x = x + 1
            torch._dynamo.graph_break()
            x = x * 2
        return model(x)

    with torch.enable_grad():
        y = compiled(function, ck)(X)
        assert torch.is_grad_enabled()
        same(y, function(X))
        with pytest.raises(RuntimeError, match="is for inference"):
            y.sum().backward()


def test_inference_mode_and_autocast(ck):
    with torch.inference_mode():
        model = network()
        fast = compiled(model, ck)
        same(fast(X), model(X))
        model[0].weight.mul_(2)
        same(fast(X), model(X))
    model = network()
    with torch.autocast("cpu", torch.bfloat16):
        same(compiled(model, ck)(X), model(X), 0.02)


def test_the_default_connection_outlives_a_fork_and_a_restart(own_daemon, monkeypatch):
    monkeypatch.setenv("CKD_SOCKET", str(own_daemon.socket))
    torch.compiler.reset()
    model = network()
    fast, want = torch.compile(model, backend="ckd"), model(X)
    same(fast(X), want)
    if not (child := os.fork()):
        try:
            os._exit(0 if torch.allclose(fast(X), want, atol=1e-5) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    with own_daemon.killed():
        pass
    same(fast(X), want)


def test_an_unknown_option_is_refused():
    torch.compiler.reset()
    with pytest.raises(Exception, match="no option 'socket'; its options are client, "):
        torch.compile(network(), backend="ckd", options={"socket": "x"})(X)


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network()

    def forward(self, features, bonus, scale=1):
        scores = self.network(features) * scale + bonus
        return {"scores": scores, "best": scores.argmax(1)}


def test_a_published_module_runs_by_name(ck):
    model, rows = Scorer(), torch.export.Dim("rows", max=100)
    shapes = {"features": {0: rows}, "bonus": None, "scale": None}
    given = {"bonus": torch.ones(4), "scale": 2}
    reference = ckclient.torch.publish(
        model, "scorer", (X,), given, dynamic_shapes=shapes, client=ck
    )
    program = ck.open("scorer")
    assert (program.reference, program.sizes) == (reference, {"rows": 100})
    for count in 1, 9:
        x, bonus = torch.randn(count, 8), torch.randn(4)
        got = program(features=x, bonus=bonus)
        same({name: torch.from_numpy(each) for name, each in got.items()}, model(x, bonus, 2))
    plain = ckclient.torch.build(model.network, (X,), client=ck)
    np.testing.assert_allclose(plain(input=X)["output"], model.network(X), atol=1e-5)


def test_a_module_that_no_program_can_hold_is_refused(ck):
    with refused(r"cannot run aten\.lgamma, aten\.median, aten\.rand", "CK_ERR_UNSUPPORTED"):
        ckclient.torch.build(Mixed(), (X,), client=ck)
    with refused("the module changes .*num_batches_tracked"):
        ckclient.torch.build(network().train(), (X,), client=ck)
