"""The fused operators that nn.MultiheadAttention and nn.TransformerEncoderLayer call, spelt out."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional as F

from ._translation import aten

_PADDING = 1  # the mask_type of a [batch, keys] mask


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    width: int,
    heads: int,
    qkv_weight: torch.Tensor,
    qkv_bias: torch.Tensor,
    out_weight: torch.Tensor,
    out_bias: torch.Tensor,
    mask: torch.Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    q, k, v = (
        F.linear(x, weight, bias).unflatten(-1, (heads, width // heads)).transpose(1, 2)
        for x, weight, bias in zip(
            (query, key, value), qkv_weight.split(width), qkv_bias.split(width), strict=True
        )
    )
    is_seen = None if mask is None else mask == 0
    if is_seen is not None and mask_type == _PADDING:
        is_seen = is_seen[:, None, None]
    mixed = F.scaled_dot_product_attention(q, k, v, is_seen)
    result = F.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, query.new_empty(0)
    scores = q @ k.mT * (width // heads) ** -0.5
    weights = (scores if is_seen is None else scores.masked_fill(~is_seen, -torch.inf)).softmax(-1)
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(
    x: torch.Tensor, *args: Any, mask: torch.Tensor | None = None, mask_type: int | None = None
) -> torch.Tensor:
    (uses_gelu, is_norm_first, epsilon), weights = args[6:9], args[9:17]
    mask = args[17] if len(args) > 17 else mask
    mask_type = args[18] if len(args) > 18 else mask_type

    def attend(x: torch.Tensor) -> torch.Tensor:
        options: Any = *args[:6], mask, False, False, mask_type
        return _attention(x, x, x, *options)[0]

    def feed(x: torch.Tensor) -> torch.Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *weights[4:6])), *weights[6:])

    for block, (scale, bias) in (attend, weights[:2]), (feed, weights[2:4]):
        if is_norm_first:
            x = x + block(F.layer_norm(x, x.shape[-1:], scale, bias, epsilon))
        else:
            x = F.layer_norm(x + block(x), x.shape[-1:], scale, bias, epsilon)
    return x


SPELT_OUT = {
    aten._native_multi_head_attention.default: _attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
