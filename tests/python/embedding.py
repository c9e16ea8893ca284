"""For the tests of the embedding examples: MiniLM's files, and ONNX Runtime's answers."""

import functools
from pathlib import Path

import numpy as np
import pytest


@functools.cache
def folder():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        return Path(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent
    except OSError as error:
        pytest.skip(f"MiniLM cannot be fetched: {error}")


@functools.cache
def _reference():
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(f"{folder()}/tokenizer.json")
    session = pytest.importorskip("onnxruntime").InferenceSession(folder() / "onnx/model.onnx")
    return tokenizer.compile(), session


@functools.cache
def _expected(text):
    tokenizer, session = _reference()
    *tokens, end = tokenizer.encode(text, padding=None, truncation=None).ids
    ids = np.array([[*tokens[:255], end]], np.int64)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session.run(None, inputs)[0][0].mean(0)
    return mean / np.linalg.norm(mean)


def check_embeddings(vectors, texts):
    for vector, text in zip(vectors, texts, strict=True):
        np.testing.assert_allclose(vector, _expected(text), atol=1e-4)
