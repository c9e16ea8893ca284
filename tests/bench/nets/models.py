"""The three networks, each written twice: as a PyTorch module, and through ckd's builder."""

import operator

import ml_dtypes
import torch
from torch import nn
from torch.nn import functional as F

from ckclient import fn


def host(parameter):
    """A weight as ckclient takes it."""
    values = parameter.detach().cpu().contiguous()
    if values.dtype == torch.bfloat16:
        return values.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return values.numpy()


def add(b, x, y):
    return b.map(operator.add, x, y)


def linear(b, x, layer, **fused):
    bias = None if layer.bias is None else host(layer.bias)
    return b.gemm(x, host(layer.weight).T, bias=bias, **fused)


def layer_norm(b, x, norm):
    return b.layer_norm(x, host(norm.weight), host(norm.bias))


class Ffn(nn.Module):
    """Gated feed-forward blocks, as in Llama, for one token."""

    dtype = torch.bfloat16

    def __init__(self, small):
        super().__init__()
        self.width, inner = (64, 128) if small else (4096, 14336)
        sides = [(self.width, inner), (self.width, inner), (inner, self.width)]
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Linear(*pair, bias=False) for pair in sides) for _ in range(4)
        )

    def shape(self, batch):
        return (batch, self.width)

    def forward(self, x):
        for gate, up, down in self.blocks:
            x = x + down(F.silu(gate(x)) * up(x))
        return x

    def describe(self, b):
        x = b.input("x", "bfloat16", (b.size("batch", 64), self.width))
        for gate, up, down in self.blocks:
            opened = b.map(lambda g, u: fn.silu(g) * u, linear(b, x, gate), linear(b, x, up))
            x = add(b, x, linear(b, opened, down))
        return x


class BertLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, mask):
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        x = self.first(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return self.second(x + self.down(F.gelu(self.up(x))))

    def describe(self, b, x, batch, length):
        width = x.shape[2]
        heads = b.reshape(
            linear(b, x, self.qkv), (batch, length, 3 * self.heads, width // self.heads)
        )
        heads = b.permute(heads, (0, 2, 1, 3))
        q, k, v = (b.slice(heads, 1, i * self.heads, self.heads) for i in range(3))
        mixed = b.reshape(b.permute(b.attention(q, k, v), (0, 2, 1, 3)), (batch, length, width))
        x = layer_norm(b, add(b, x, linear(b, mixed, self.out)), self.first)
        inner = linear(b, x, self.up, activation="gelu")
        return layer_norm(b, add(b, x, linear(b, inner, self.down)), self.second)


class Bert(nn.Module):
    """BERT-base's encoder, from embeddings to hidden states."""

    dtype = torch.float16

    def __init__(self, small):
        super().__init__()
        self.width, heads, layers = (64, 2, 2) if small else (768, 12, 12)
        self.layers = nn.ModuleList(BertLayer(self.width, heads) for _ in range(layers))

    def shape(self, batch, length=128):
        return (batch, length, self.width)

    def forward(self, x, mask=None):
        for layer in self.layers:
            x = layer(x, mask)
        return x

    def describe(self, b):
        batch, length = b.size("batch", 64), b.size("length", 512)
        x = b.input("x", "float16", (batch, length, self.width))
        for layer in self.layers:
            x = layer.describe(b, x, batch, length)
        return x


class NormedConv(nn.Sequential):
    def __init__(self, channels, filters, side, stride=1):
        conv = nn.Conv2d(channels, filters, side, stride, side // 2, bias=False)
        norm = nn.BatchNorm2d(filters)
        nn.init.kaiming_normal_(conv.weight)
        norm.running_mean.normal_(0, 0.1)
        norm.running_var.uniform_(1.5, 2.5)
        super().__init__(conv, norm)

    def describe(self, b, x):
        conv, norm = self
        y = b.conv(x, host(conv.weight), stride=conv.stride, padding=conv.padding)
        parts = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
        return b.batch_norm(y, *(host(part) for part in parts))


def relu(b, x):
    return b.map(fn.relu, x)


class Bottleneck(nn.Module):
    def __init__(self, channels, narrow, stride):
        super().__init__()
        self.reduce = NormedConv(channels, narrow, 1)
        self.spread = NormedConv(narrow, narrow, 3, stride)
        self.expand = NormedConv(narrow, 4 * narrow, 1)
        keeps_shape = channels == 4 * narrow and stride == 1
        self.bypass = None if keeps_shape else NormedConv(channels, 4 * narrow, 1, stride)

    def forward(self, x):
        y = self.expand(F.relu(self.spread(F.relu(self.reduce(x)))))
        return F.relu(y + (self.bypass(x) if self.bypass else x))

    def describe(self, b, x):
        bypassed = self.bypass.describe(b, x) if self.bypass else x
        y = relu(b, self.spread.describe(b, relu(b, self.reduce.describe(b, x))))
        return relu(b, add(b, self.expand.describe(b, y), bypassed))


class ResNet(nn.Module):
    """ResNet-50."""

    dtype = torch.float16

    def __init__(self, small):
        super().__init__()
        self.side, channels, depths = (32, 8, (1, 2)) if small else (224, 64, (3, 4, 6, 3))
        self.stem = NormedConv(3, channels, 7, 2)
        self.blocks = nn.ModuleList()
        narrow = channels
        for stage, depth in enumerate(depths):
            for index in range(depth):
                self.blocks.append(Bottleneck(channels, narrow, 2 if stage and not index else 1))
                channels = 4 * narrow
            narrow *= 2
        self.classes = nn.Linear(channels, 1000)

    def shape(self, batch):
        return (batch, 3, self.side, self.side)

    def forward(self, x):
        x = x.contiguous(memory_format=torch.channels_last)
        x = F.max_pool2d(F.relu(self.stem(x)), 3, 2, 1)
        for block in self.blocks:
            x = block(x)
        return self.classes(x.mean((2, 3)))

    def describe(self, b):
        batch = b.size("batch", 64)
        x = b.input("x", "float16", self.shape(batch))
        x = b.max_pool(relu(b, self.stem.describe(b, x)), 3, stride=2, padding=1)
        for block in self.blocks:
            x = block.describe(b, x)
        return linear(b, b.reshape(b.avg_pool(x), (batch, x.shape[1])), self.classes)


NETWORKS = {"ffn": Ffn, "bert": Bert, "resnet": ResNet}


def make(name, device, small):
    """Every process gets the same weights."""
    torch.manual_seed(0)
    torch.set_default_dtype(NETWORKS[name].dtype)
    with torch.device(device):
        model = NETWORKS[name](small)
    torch.set_default_dtype(torch.float32)
    return model.eval().requires_grad_(False).to(memory_format=torch.channels_last)
