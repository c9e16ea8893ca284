"""Each row runs wholly in the daemon, for two lengths, and gives what PyTorch gives."""

import pytest
import torch
from compiling import compiled, quiet, runs, same
from support import refused
from torch.nn import functional as F

pytestmark = quiet


def real(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def whole(*shape, low=-9, high=10, dtype=torch.int64):
    return torch.randint(low, high, shape).to(dtype)


def with_nan(x):
    x[0, 1] = torch.nan
    return x


def functions(x):
    names = "abs neg sign reciprocal sqrt rsqrt exp log log2 log10 sin cos erf floor ceil round"
    names += " trunc relu sigmoid tanh isnan isinf square"
    return [getattr(torch, name)(x) for name in names.split()]


def activations(x):
    plain = F.gelu, F.silu, F.hardswish, F.hardsigmoid, F.relu6, F.leaky_relu, F.softplus, F.glu
    return [f(x) for f in plain], F.gelu(x, approximate="tanh"), F.softplus(x, 2, 1)


def arithmetic(a, b):
    quotients = a / b, a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a // 2, 7 / b
    others = a.add(b, alpha=2), 1 - a, a * 0.5, a**2, a.clamp(-1, 2), a.clamp(min=b), a.maximum(b)
    return quotients, others


def logic(a, b):
    compared = a < b, a >= 0.5, a == 300, a != b, (a > 0) + (b > 0), (a > 0) * (b > 0)
    bits = ~a, a & 3, (a > 0) | (b < 0), a.logical_and(b), b.logical_not()
    return compared, bits, torch.where(a > 0, a, b), b.masked_fill(a < 0, -torch.inf)


def casts(x, i):
    mixed = x.half() + x.bfloat16(), x.half() * torch.tensor(2.0), i.byte() + i.char(), i + x
    return x.int(), x.bool(), x.double().sqrt(), i.float(), i.exp(), mixed


def factories(x):
    n = x.shape[0]
    ramps = (
        torch.arange(n),
        torch.arange(2, n + 9, 3),
        torch.arange(0, 1, 0.25),
        torch.arange(n, 2 * n),
    )
    filled = torch.full((n, 2), 1.5), torch.ones_like(x), x.new_zeros(n, dtype=torch.bool)
    return ramps, filled, x.tril(), x.triu(1), x * n, x + torch.tensor([1.0, 2, 3, 4])


def views(x):
    x = x + 1
    n = x.shape[0]
    sliced = x[1:], x[-2:, ::2], x[:, 1:99], x[-1], x[n // 2], x[: n - 1, None], x[:, 9:]
    shaped = x.T.reshape(-1), x.view(n, 2, 3).permute(2, 0, 1), x[:, :1].expand(2, n, 5).squeeze()
    parts = *x.split(4, 1), *x.split([1, n - 1]), *x.unbind(1), *x.chunk(2, 1)
    return [each * 2 for each in (*sliced, *shaped, *parts)]


def joins(x, i):
    joined = torch.cat([x, i, torch.empty(0)]), torch.stack([x] * 12, 1), x.repeat(2, 1, 3)
    padded = F.pad(x, (1, 2, 0, -1), value=3), F.pad(x[None], (2, 1), "reflect")
    return joined, padded, x.flip(0, 1), x.repeat_interleave(2, 1), x.roll(1, 1)


def assignments(x):
    y = x.clone()
    y[:, 1:3] = x[:, :2] * 2
    y[1] += 1
    y[-1, 0] = 5
    return y.relu_()


def picks(x, i):
    rows, columns = torch.arange(x.shape[0]), torch.arange(4)
    indexed = x[i], x[:, i], x[i, i], x[i, :, i], x[:, i[:, None], i], x.transpose(0, 1)[i, i]
    ramps = x[0][rows[:3, None], columns], x[..., 0][rows[:, None, None], torch.arange(3) + 0]
    taken = (
        x.index_select(1, i.abs()),
        x.gather(0, i.abs().view(-1, 1, 1)),
        F.embedding(i + 2, x[0]),
    )
    return indexed, ramps, taken, x[:, 0][rows, columns[:, None]]


def products(x, w, bias):
    linear = F.linear(x, w, bias), F.linear(x[0], w), F.linear(x.transpose(0, 1), w, bias)
    added = torch.addmm(bias, x[0], w.T, beta=2, alpha=3), torch.baddbmm(x, x @ x.mT, x)
    return linear, added, x @ w.T, x @ w[0], w[0] @ w[1], torch.einsum("bik,bjk->bij", x, x)


def attention(q, k, mask):
    attend = F.scaled_dot_product_attention
    shared = attend(q, k, k, enable_gqa=True), attend(q, q, q, is_causal=True, scale=0.3)
    return shared, attend(q, q, q, mask), attend(q, q, q, mask > -0.5), attend(q[0], q[0], q[1])


def norms(x, v):
    rows = F.layer_norm(x, [4], v, v), F.layer_norm(x, [4, 4]), F.rms_norm(x, [4], v)
    channels = F.group_norm(x, 2, v, v), F.batch_norm(x, v, v.abs(), v, v)
    return rows, channels, x.softmax(1), x.log_softmax(-1), F.normalize(x, dim=-1)


def convolutions(x, w, bias):
    grouped = F.conv2d(x, w[:, :2], groups=2, dilation=2, padding="same")
    back = F.conv_transpose2d(x, w, bias, 2, 1, 1)
    return (
        F.conv2d(x, w, bias, 2, 1).flatten(2),
        grouped,
        back,
        F.conv1d(x[0], w[0].repeat(1, 3, 1)),
    )


def pools(x):
    most = F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x[0], 2, ceil_mode=True), F.max_pool1d(x[0], 2)
    means = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.adaptive_avg_pool2d(x, 1)
    return most, means


def resizes(x):
    nearest = F.interpolate(x, scale_factor=2), F.interpolate(x, (5, 7), mode="nearest-exact")
    linear = [F.interpolate(x, (9, 4), mode="bilinear", align_corners=c) for c in (False, True)]
    return nearest, linear, F.interpolate(x, scale_factor=3, mode="bilinear")


def folds(x, i):
    plain = x.sum(), x.sum(1, True), x.mean((0, 1)), x.amax(0), x.min(), x.prod(1), x.argmax()
    counted = i.sum(0), (i > 0).sum(), (i > 5).any(1), (i > -5).all(), i.cumsum(1), x.cumsum(0)
    return plain, counted, tuple(x.max(1)), x.argmin(0), x.var(0), x.std(1, correction=0)


def orders(x):
    ordered = x.sort(descending=True), x.sort(dim=0, stable=True), x.topk(2), x.topk(2, 0, False)
    return [tuple(each) for each in ordered], x.argsort()


def nonzero(*shape):
    return whole(*shape, low=1) * (2 * whole(*shape, low=0, high=2) - 1)


ROWS = [
    (functions, lambda n: [3 * real(n, 4)]),
    (activations, lambda n: [4 * real(n, 4)]),
    (arithmetic, lambda n: [real(n, 4), nonzero(4) / 4]),
    (arithmetic, lambda n: [whole(n, 4), nonzero(4)]),
    (logic, lambda n: [whole(n, 4, dtype=torch.int32), real(n, 1)]),
    (casts, lambda n: [whole(n, 4) / 4, whole(n, 4)]),
    (factories, lambda n: [real(n, 4)]),
    (views, lambda n: [real(n, 6)]),
    (joins, lambda n: [real(n, 4), whole(2, 4)]),
    (assignments, lambda n: [real(n, 4)]),
    (picks, lambda n: [real(n, 3, 4), torch.tensor([0, -1, -2, 0, -2])]),
    (products, lambda n: [real(n, 3, 8), real(6, 8), real(6)]),
    (attention, lambda n: [real(n, 4, 5, 8), real(n, 2, 3, 8), real(n, 1, 1, 5)]),
    (norms, lambda n: [real(n, 4, 4), real(4)]),
    (convolutions, lambda n: [real(n, 4, 9, 6), real(4, 4, 3, 3), real(4)]),
    (pools, lambda n: [real(n, 2, 9, 6)]),
    (resizes, lambda n: [real(n, 2, 3, 6)]),
    (folds, lambda n: [real(n, 4), whole(n, 4)]),
    (orders, lambda n: [with_nan(real(n, 4))]),
]


@pytest.mark.parametrize(("function", "make"), ROWS, ids=[each.__name__ for each, _ in ROWS])
def test_operators(ck, function, make):
    torch.manual_seed(0)
    fast = compiled(function, ck, fullgraph=True)
    for length in 7, 10:
        inputs = make(length)
        torch._dynamo.maybe_mark_dynamic(inputs[0], 0)
        with runs(ck, 1):
            got = fast(*inputs)
        same(got, function(*inputs))


def test_slices_are_clipped_to_each_length(ck):
    def ends(x):
        return x[5:] + 1, x[-5:] + 1, x[:5] + 1, x[2:-3] + 1

    fast = compiled(ends, ck, dynamic=True)
    for length in 9, 5, 3, 7:
        x = real(length)
        same(fast(x), ends(x))


@torch.no_grad()
def test_pytorch_s_own_transformer_layers(ck):
    after = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    before = torch.nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", 1e-3, True, True).eval()
    attend = after.self_attn
    for parameter in (*after.parameters(), *before.parameters()):
        parameter.normal_(0, 0.3)

    def layers(x, padding, causal):
        encoded = after(x), after(x, src_key_padding_mask=padding), before(x, causal, padding)
        return encoded, attend(x, x, x, padding), attend(x, x, x, need_weights=False)[0]

    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    inputs = real(2, 5, 16), padding, torch.ones(5, 5).triu(1).bool()
    with runs(ck, 1):
        got = compiled(layers, ck, fullgraph=True)(*inputs)
    same(got, layers(*inputs))


def test_images_of_varying_size(ck):
    conv = torch.nn.Conv2d(2, 3, 3, 2, 1)

    def network(x):
        small = F.max_pool2d(conv(x), 2)
        return F.interpolate(small, x.shape[2:]).flatten(2), F.interpolate(small, scale_factor=2)

    fast = compiled(network, ck, dynamic=True)
    for height, width in (17, 12), (10, 23):
        x = real(1, 2, height, width)
        with torch.no_grad(), runs(ck, 1):
            same(fast(x), network(x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(ck, dtype):
    model = torch.nn.Sequential(torch.nn.Linear(8, 6), torch.nn.GELU(), torch.nn.LayerNorm(6))
    model, x = model.to(dtype), real(3, 8, dtype=dtype)
    with torch.no_grad():
        same(compiled(model, ck)(x), model(x), 8 * torch.finfo(dtype).eps + 1e-12)


def test_an_index_outside_its_own_axis_is_refused(ck):
    fast = compiled(lambda x, i, j: x[i, j], ck)
    with refused("outside", "CK_ERR_RANGE"):
        fast(real(3, 4), torch.tensor([0]), torch.tensor([4]))
