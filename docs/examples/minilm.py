"""Sentence embeddings from all-MiniLM-L6-v2, for embedding_service.py and ray_embed.py.

The model comes from the Hugging Face hub, or from a copy of that repository in $MINILM_FOLDER.
It needs `pip install huggingface_hub 'tokenizers>=1'`.
"""

import os

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

import ckclient
from ckclient import fn

REPOSITORY, NAME = "Xenova/all-MiniLM-L6-v2", "all-MiniLM-L6-v2"
WIDTH, MAX_TEXTS, MAX_TOKENS = 384, 64, 256


def fetch(file: str) -> str:
    folder = os.environ.get("MINILM_FOLDER")
    return os.path.join(folder, file) if folder else hf_hub_download(REPOSITORY, file)


def load(ck: ckclient.Client) -> ckclient.Program:
    """The encoder with its pooling, so that only a vector for each text leaves the GPU."""
    on_gpu = ck.info().devices[0].backend != "cpu"
    encoder = ck.load_onnx(fetch("onnx/model.onnx"), dtype="float16" if on_gpu else None)
    b = ck.builder()
    shape = b.size("texts", MAX_TEXTS), b.size("tokens", MAX_TOKENS)
    inputs = {name: b.input(name, dtype, shape) for name, dtype in encoder.inputs.items()}
    tokens = b.call(encoder, **inputs)["last_hidden_state"]
    kept = b.map(lambda x, mask: fn.where(mask, x, 0), tokens, inputs["attention_mask"][..., None])
    total = b.sum(kept, axis=1)
    squares = b.sum(b.map(lambda x: x * x, total), axis=1, keepdims=True)
    b.output("embedding", b.map(lambda x, s: x * fn.rsqrt(s), total, squares))
    return b.build()


class Embedder:
    def __init__(self) -> None:
        self.model = ckclient.local_model(NAME, load)
        self.tokenizer = Tokenizer.from_file(fetch("tokenizer.json")).compile()

    def embed(self, texts: list[str]) -> np.ndarray:
        """A unit vector for each of up to MAX_TEXTS texts, from its first MAX_TOKENS tokens."""
        if not texts:
            return np.empty((0, WIDTH), np.float32)
        encoded = self.tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(MAX_TOKENS)
        )
        return self.model(
            input_ids=[each.ids for each in encoded],
            attention_mask=[each.attention_mask for each in encoded],
            token_type_ids=[each.type_ids for each in encoded],
        )["embedding"]
