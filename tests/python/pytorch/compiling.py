"""What the tests of ckclient.torch share."""

import contextlib
import warnings

import pytest
import torch

import ckclient
from ckclient.torch import _backend

# PyTorch and transformers warn of their own insides.
quiet = pytest.mark.filterwarnings("ignore", "error:ckd ")


def compiled(model, ck, dynamic=None, fallback=False, **keywords):
    torch.compiler.reset()
    _backend._announced.clear()
    options = {"client": ck, "fallback": fallback}
    return torch.compile(model, backend="ckd", dynamic=dynamic, options=options, **keywords)


def device(ck):
    return ck.info().devices[0]


@contextlib.contextmanager
def runs(ck, count):
    before = device(ck).runs
    yield
    assert device(ck).runs - before == count


@contextlib.contextmanager
def programs_built():
    """Gives a list that receives them."""
    built, build = [], ckclient.Builder.build
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ckclient.Builder, "build", lambda b: built.append(build(b)) or built[-1])
        yield built


@contextlib.contextmanager
def our_warnings():
    """Gives a list that holds their texts afterwards."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(each.message) for each in caught if str(each.message).startswith("ckd ")]


def same(got, want, tolerance=2e-5):
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
