#!/usr/bin/env python3
"""Greedy text from a Llama-style model, with its KV cache in the daemon.

    pip install huggingface_hub jinja2 safetensors transformers ml_dtypes    # no PyTorch
    python3 generate.py "Why is the sky blue?"

Start several at once: they share one copy of the weights, and their steps run as one batch.
"""

import argparse
import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (it lets NumPy read bfloat16)
import numpy as np

import ckclient
from ckclient import fn


def angles(config, positions):
    """For rotary embedding, as [positions, pairs]."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    dim = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    theta = rope.get("rope_theta", config.get("rope_theta", 10000))
    speeds = theta ** -(np.arange(0, dim, 2) / dim)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "llama3":  # slow pairs turn more slowly still
        turns = rope["original_max_position_embeddings"] * speeds / (2 * np.pi)
        bounds = rope["low_freq_factor"], rope["high_freq_factor"]
        speeds *= np.interp(turns, bounds, (1 / rope["factor"], 1))
    elif kind != "default":
        raise SystemExit(f"this example has no rotary embedding of the type {kind}")
    return np.outer(np.arange(positions), speeds)


def build(ck, config, weights, context):
    """A program that appends `tokens` to the cache at `start`, and gives the likeliest `next`."""
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads", heads)
    turns = angles(config, context)
    dim = 2 * turns.shape[1]

    b = ck.builder()
    table = b.constant(weights["model.embed_tokens.weight"])
    n = b.size("n", context)
    tokens, start = b.input("tokens", "int64", [n]), b.input("start", "int64", [1])
    # A run has at most 128 tensors, so one holds every layer's keys and values.
    cache = b.input("cache", table.dtype, [layers, 2 * kv_heads, context, dim])
    positions = b.map(lambda first: first + fn.index(), start, shape=[n])
    length = b.map(lambda last: last + 1, positions[-1:])
    # One rope serves the heads of q, k and v, with no turn for v's; then one append stores k and v.
    turns = turns * (np.arange(heads + 2 * kv_heads) < heads + kv_heads)[:, None, None]
    tables = b.take(np.float32([np.cos(turns), np.sin(turns)]), positions, axis=2)

    def linear(x, *names):
        parts = [weights[f"{each}.weight"] for each in names]
        return b.gemm(x, (np.concatenate(parts) if len(parts) > 1 else parts[0]).T)

    def norm(x, name):
        return b.rms_norm(x, weights[f"{name}.weight"], epsilon=config["rms_norm_eps"])

    def attend(x, name, store):
        qkv = linear(x, f"{name}.q_proj", f"{name}.k_proj", f"{name}.v_proj")
        qkv = b.reshape(qkv, [n, -1, 1, dim]).transpose(1, 2, 0, 3)
        qkv = b.rope(qkv, tables[0], tables[1]).transpose(1, 0, 2, 3)
        store = b.append(store, qkv[:, heads:], start)
        q, k, v = qkv[:, :heads], store[:, :kv_heads], store[:, kv_heads:]
        seen = b.attention(q, k, v, causal="bottom_right", kv_lengths=length)
        return linear(b.reshape(seen.transpose(0, 2, 1, 3), [n, heads * dim]), f"{name}.o_proj")

    def feed(x, name):
        gate, up = linear(x, f"{name}.gate_proj"), linear(x, f"{name}.up_proj")
        return linear(b.map(lambda g, u: fn.silu(g) * u, gate, up), f"{name}.down_proj")

    x = b.take(table, tokens)
    for layer in range(layers):
        name = f"model.layers.{layer}"
        change = attend(
            norm(x, f"{name}.input_layernorm"), f"{name}.self_attn", cache[layer : layer + 1]
        )
        x = b.map(lambda x, y: x + y, x, change)
        change = feed(norm(x, f"{name}.post_attention_layernorm"), f"{name}.mlp")
        x = b.map(lambda x, y: x + y, x, change)
    head = weights.get("lm_head.weight", table)
    logits = b.gemm(norm(x[-1:], "model.norm"), head.T, dtype="float32")
    b.output("next", b.argmax(logits, -1))
    return b.build()


class Stream:
    """One conversation. Only a token and its position cross to the daemon for each step."""

    def __init__(self, ck, program):
        self.program = program
        self.cache = ck.zeros(program.shapes["cache"], program.inputs["cache"], memory="device")
        self.token, self.start = ck.zeros(1, "int64"), ck.zeros(1, "int64")
        self.step = program.bind(tokens=self.token, start=self.start, cache=self.cache)

    def generate(self, prompt):
        """Yields tokens until the cache is full."""
        self.token[:] = self.program(tokens=prompt, start=[0], cache=self.cache)["next"]
        yield int(self.token[0])
        for position in range(len(prompt), self.cache.shape[2]):
            self.start[0] = position
            self.token[:] = self.step()["next"]
            yield int(self.token[0])


def load(folder, dtype):
    from safetensors.numpy import load_file

    config = json.loads((folder / "config.json").read_text())
    if (
        config.get("model_type") != "llama"
        or config.get("attention_bias")
        or config.get("mlp_bias")
    ):
        raise SystemExit(f"{folder} must hold a model of the type llama, with no biases")
    parts = (load_file(each) for each in sorted(folder.glob("*.safetensors")))
    return config, {name: each.astype(dtype) for part in parts for name, each in part.items()}


def encode(tokenizer, text):
    if not tokenizer.chat_template:
        return tokenizer.encode(text)
    chat = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)


def main():
    from huggingface_hub import snapshot_download
    from transformers import AutoTokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument("--dtype", default="float32", choices=["bfloat16", "float16", "float32"])
    parser.add_argument("--context", type=int, default=1024, help="the most tokens in all")
    parser.add_argument("--tokens", type=int, default=100, help="the most to generate")
    options = parser.parse_args()

    folder = Path(options.model)
    if not folder.is_dir():
        files = ["*.json", "*.jinja", "model*.safetensors"]
        folder = Path(snapshot_download(options.model, allow_patterns=files))
    tokenizer = AutoTokenizer.from_pretrained(folder)

    with ckclient.connect() as ck:
        stream = Stream(ck, build(ck, *load(folder, options.dtype), options.context))
        reply, shown = [], 0
        for token in stream.generate(encode(tokenizer, options.prompt)):
            if token == tokenizer.eos_token_id:
                break
            reply.append(token)
            text = tokenizer.decode(reply).rstrip("\N{REPLACEMENT CHARACTER}")  # half a character
            print(text[shown:], end="", flush=True)
            shown = len(text)
            if len(reply) >= options.tokens:
                break
    print()


if __name__ == "__main__":
    main()
