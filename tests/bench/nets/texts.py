"""Loads of texts, and ckd's worker for them. It imports no PyTorch, whose memory would count."""

import os
import random

import numpy as np
from nets.crew import Worker

import ckclient

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
LENGTHS = range(16, 257)
MOST_TEXTS, PAIRS = 32, 50
REQUESTS = 64  # that a worker draws from
MODELS = {"one text": "embedder", "texts": "embedder", "pairs": "reranker"}  # by load


def requests(load, seed):
    """Texts of mixed lengths, each request padded to its longest, as a tokenizer does."""
    draw = np.random.default_rng(seed)
    for _ in range(REQUESTS):
        rows = {"one text": 1, "texts": draw.integers(1, MOST_TEXTS + 1), "pairs": PAIRS}[load]
        lengths = draw.choice(LENGTHS, (rows, 1))
        places = np.arange(lengths.max())
        mask = (places < lengths).astype(np.int64)
        types = mask * (places >= LENGTHS[0] // 2) * (load == "pairs")
        yield draw.integers(1000, 20000, mask.shape) * mask, mask, types


def sample(load):
    return next(requests(load, 0))


class Server(Worker):
    """A worker of either side. Its answer() takes NumPy arrays, and gives a new one."""

    def __init__(self, load):
        self.sampled = sample(load)
        draw, drawn = random.Random(os.getpid()), list(requests(load, os.getpid()))
        self.requests = {"serve": lambda: self.answer(*draw.choice(drawn))}

    def answer_sample(self):
        return self.answer(*self.sampled)


class Client(Server):
    def __init__(self, load, socket):
        super().__init__(load)
        self.model = ckclient.connect(socket).open(MODELS[load])

    def answer(self, ids, mask, types):
        return self.model(input_ids=ids, attention_mask=mask, token_type_ids=types)["y"]
