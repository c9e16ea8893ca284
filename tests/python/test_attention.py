"""Attention, rope and append, against NumPy in float64."""

import ml_dtypes
import numpy as np
import pytest
from support import check, exact, refused, whole

TOLERANCES = {np.float32: 1e-5, np.float16: 1e-3, ml_dtypes.bfloat16: 1e-2}


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def close(got, want, dtype=np.float32):
    assert got.dtype == dtype
    limit = TOLERANCES[dtype]
    np.testing.assert_allclose(exact(got), want, rtol=limit, atol=limit, strict=True)


def attend(q, k, v, mask=None, causal=None, scale=None, window=None):
    q, k, v = exact(q), exact(k), exact(v)
    k, v = (np.repeat(each, q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = q @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else exact(mask))
    if causal:
        queries, keys = scores.shape[2:]
        behind = np.arange(queries)[:, None] - np.arange(keys)
        behind += keys - queries if causal == "bottom_right" else 0
        scores = np.where((behind >= 0) & (behind < (window or np.inf)), scores, -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True, initial=-1e300))
    return weights / np.maximum(weights.sum(3, keepdims=True), 1e-300) @ v


OPTIONS = {
    "plain": {},
    "scaled": {"scale": -0.3},
    "top left": {"causal": "top_left"},
    "bottom right": {"causal": "bottom_right"},
    "window": {"causal": "bottom_right", "window": 20},
    "window past the keys": {"causal": "top_left", "window": 3},
}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(("queries", "keys"), [(1, 600), (140, 300), (150, 9)])
def test_attention(ck, dtype, name, queries, keys):
    q = normal(2, queries, 6, 24, dtype=dtype).swapaxes(1, 2)
    k, v = normal(2, 2, keys, 24, dtype=dtype), normal(2, 2, keys, 10, dtype=dtype)
    close(ck.attention(q, k, v, **OPTIONS[name]), attend(q, k, v, **OPTIONS[name]), dtype)


@pytest.mark.parametrize("shape", [(), (7,), (5, 1), (2, 1, 1, 7), (4, 5, 7), (2, 4, 5, 7)])
@pytest.mark.parametrize("dtype", [bool, np.float16, np.float32])
def test_a_mask_broadcasts(ck, shape, dtype):
    q, k, v = normal(2, 4, 5, 8), normal(1, 2, 7, 8), normal(1, 2, 7, 8, seed=1)
    mask = np.asarray(normal(*shape) > 0 if dtype is bool else normal(*shape), dtype)
    close(ck.attention(q, k, v, mask), attend(q, k, v, mask))


@pytest.mark.parametrize("causal", [None, "top_left", "bottom_right"])
def test_ragged_and_packed_sequences_are_each_as_if_alone(ck, causal):
    counts = [(5, 9), (0, 4), (3, 0), (8, 2)]
    qs = [normal(1, 2, queries, 8) for queries, _ in counts]
    ks = [normal(1, 1, keys, 8, seed=1) for _, keys in counts]
    want = [attend(q, k, 2 * k, causal=causal) for q, k in zip(qs, ks, strict=True)]

    def padded(parts, filler):
        widths = ([(0, 0), (0, 0), (0, 10 - each.shape[2]), (0, 0)] for each in parts)
        pairs = zip(parts, widths, strict=True)
        return np.concatenate([np.pad(*pair, constant_values=filler) for pair in pairs])

    q_lengths, kv_lengths = np.array(counts, np.int32).T
    q, k = padded(qs, np.nan), padded(ks, np.nan)
    got = ck.attention(q, k, 2 * k, causal=causal, q_lengths=q_lengths, kv_lengths=kv_lengths)
    close(got, padded(want, 0))

    q_offsets, kv_offsets = np.cumsum([(0, 0), *counts], 0).T.tolist()
    q, k = np.concatenate(qs, 2), np.concatenate(ks, 2)
    got = ck.attention(q, k, 2 * k, causal=causal, q_offsets=q_offsets, kv_offsets=kv_offsets)
    close(got, np.concatenate(want, 2))


def angles(positions, pairs):
    return np.arange(positions)[:, None] * 100.0 ** -np.linspace(0, 1, pairs)


def tables(positions, pairs):
    return [f(angles(positions, pairs)).astype(np.float32) for f in (np.cos, np.sin)]


def turn(x, angle, interleaved=False):
    x, pairs = exact(x), angle.shape[-1]
    first, second = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
        if interleaved
        else (slice(pairs), slice(pairs, 2 * pairs))
    )
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angle)
    x[..., first], x[..., second] = turned.real, turned.imag
    return x


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("pairs", [6, 4])
def test_rope(ck, dtype, interleaved, pairs):
    x, starts = normal(2, 3, 5, 12, dtype=dtype), [11, 2]
    rows = np.add.outer(starts, np.arange(5))
    want = turn(x, angles(16, pairs)[rows][:, None], interleaved)
    cos, sin = tables(16, pairs)
    close(ck.rope(x, cos, sin, starts, interleaved=interleaved), want, dtype)
    close(ck.rope(x, cos[rows], sin[rows], interleaved=interleaved), want, dtype)


def test_decoding_step_by_step_matches_causal_attention(ck):
    q, k, v = normal(1, 4, 6, 8), normal(1, 2, 6, 8), normal(1, 2, 6, 8, seed=1)
    want = attend(turn(q, angles(6, 4)), turn(k, angles(6, 4)), v, causal="top_left")

    b = ck.builder()
    heads = {"q": 4, "k": 2, "v": 2}
    new = {name: b.input(name, "float32", [1, count, 1, 8]) for name, count in heads.items()}
    start, length = b.input("start", "int32", [1]), b.input("length", "int32", [1])
    cos, sin = tables(16, 4)
    keys = b.input("keys", "float32", [1, 2, 16, 8])
    keys = b.append(keys, b.rope(new["k"], cos, sin, start), start)
    values = b.append(b.input("values", "float32", [1, 2, 16, 8]), new["v"], start)
    b.output("y", b.attention(b.rope(new["q"], cos, sin, start), keys, values, kv_lengths=length))
    step = b.build()

    caches = {name: ck.zeros((1, 2, 16, 8), memory="device") for name in ("keys", "values")}
    for at in range(6):
        token = np.s_[:, :, at : at + 1]
        start = np.array([at], np.int32)
        got = step(q=q[token], k=k[token], v=v[token], start=start, length=start + 1, **caches)
        close(got["y"], want[token])


def test_an_append_that_does_not_fit_fails_and_leaves_its_sequence(ck):
    cache, new = ck.zeros((2, 1, 4, 3), memory="device"), whole(2, 1, 2, 3)
    with refused("past the end of the cache", "CK_ERR_RANGE"):
        ck.append(cache, new, [3, 2])
    want = np.zeros(cache.shape)
    want[1, :, 2:] = new[1]
    check(cache.numpy(), want)


X, KEYS, TABLE = whole(2, 4, 3, 8), whole(2, 2, 5, 8), whole(6, 4)
QKV, ONE = (X, KEYS, KEYS), (X[:1], KEYS[:1], KEYS[:1])
REFUSALS = {
    r"q is \[4, 3, 8\], but must be \[batch, heads": ("attention", (X[0], KEYS, KEYS), {}),
    "q is f64, but must be f16, bf16 or f32": ("attention", (exact(X), KEYS, KEYS), {}),
    "q is f32 and v is f16": ("attention", (X, KEYS, KEYS.astype(np.float16)), {}),
    "3 heads, which is no multiple of k's 2": ("attention", (X[:, :3], KEYS, KEYS), {}),
    "must have the same dim": ("attention", (X[..., :4], KEYS, KEYS), {}),
    "must have the same length": ("attention", (X, KEYS, KEYS[:, :, :4]), {}),
    "must have the same batch": ("attention", (X[:1], KEYS, KEYS), {}),
    r"mask is \[6, 4\], which does not broadcast": ("attention", QKV, {"mask": TABLE}),
    "mask is i32": ("attention", QKV, {"mask": np.zeros(5, np.int32)}),
    "causal is True": ("attention", QKV, {"causal": True}),
    "a window of 2 needs a causal alignment": ("attention", QKV, {"window": 2}),
    "the window is -1": ("attention", QKV, {"window": -1, "causal": "top_left"}),
    "the scale is inf": ("attention", QKV, {"scale": np.inf}),
    r"kv_lengths is \[1\], but must be \[2\]": ("attention", QKV, {"kv_lengths": [1]}),
    "q_lengths is f32": ("attention", QKV, {"q_lengths": whole(2)}),
    "need both q_offsets and kv_offsets": ("attention", ONE, {"q_offsets": [0, 3]}),
    "have a batch of 1": ("attention", QKV, {"q_offsets": [0, 3], "kv_offsets": [0, 5]}),
    "take no mask": ("attention", (*ONE, whole(5)), {"q_offsets": [0], "kv_offsets": [0]}),
    "cos has 4 pairs, but x's heads have 6": ("rope", (X[..., :6], TABLE, TABLE), {}),
    "a length of 3, but cos has 2 positions": ("rope", (X, TABLE[:2], TABLE[:2]), {}),
    "they must be alike": ("rope", (X, TABLE, TABLE[:5]), {}),
    "must have the same heads": ("append", (KEYS, X, [0, 0]), {}),
    "a length of 5, but the cache holds 4": ("append", (whole(2, 2, 4, 8), KEYS, [0, 0]), {}),
}


@pytest.mark.parametrize("says", REFUSALS)
def test_a_bad_call_says_why(ck, says):
    name, arguments, options = REFUSALS[says]
    with refused(says):
        getattr(ck, name)(*arguments, **options)


def test_a_head_that_is_too_wide_is_refused(ck):
    wide = whole(1, 1, 2, 257)
    with refused("heads of 257 elements, and the most is 256", "CK_ERR_UNSUPPORTED"):
        ck.attention(wide, wide, wide)
