"""MiniLM as an embedder and as a reranker, with random weights, and PyTorch's worker for them."""

import warnings

import torch
from nets import peer, texts
from torch import nn
from torch.nn import functional as F
from transformers import BertConfig, BertModel

import ckclient

ROW_BUCKETS = {"one text": [1], "texts": [1, 2, 4, 8, 12, 16, 24, 32], "pairs": [texts.PAIRS]}


class MiniLM(nn.Module):
    """Transformers' BERT in all-MiniLM-L6-v2's shape. It gives a unit vector, or a score, for each
    row."""

    def __init__(self, name, small):
        super().__init__()
        torch.manual_seed(0)
        width, layers = (48, 1) if small else (384, 6)
        config = BertConfig(
            hidden_size=width, intermediate_size=4 * width, num_hidden_layers=layers
        )
        self.bert = BertModel(config, add_pooling_layer=name == "reranker")
        self.score = nn.Linear(width, 1) if name == "reranker" else None
        self.eval().requires_grad_(False)

    def forward(self, input_ids, attention_mask, token_type_ids):
        # BertModel.forward() would read the mask on the host, which a CUDA graph cannot.
        x = self.bert.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        hidden = (attention_mask == 0)[:, None, None, :]
        mask = torch.zeros_like(hidden, dtype=x.dtype).masked_fill(hidden, -torch.inf)
        x = self.bert.encoder(x, attention_mask=mask)[0]
        if self.score:
            return self.score(self.bert.pooler(x)).float()
        kept = attention_mask[..., None].float()
        return F.normalize((x * kept).sum(1) / kept.sum(1), dim=1)


def publish(socket, folder, small):
    """Through ONNX, as a user would. Gives the fp32 result of each load's sample."""
    warnings.simplefilter("ignore")
    samples = {load: tuple(map(torch.from_numpy, texts.sample(load))) for load in texts.MODELS}
    models = {name: MiniLM(name, small) for name in ("embedder", "reranker")}
    with ckclient.connect(socket) as ck:
        for name, model in models.items():
            torch.onnx.export(
                model,
                tuple(each[:2] for each in samples["pairs"]),
                f"{folder}/{name}.onnx",
                input_names=list(texts.INPUTS),
                output_names=["y"],
                dynamic_axes={each: {0: "rows", 1: "length"} for each in texts.INPUTS},
                dynamo=False,
            )
            ck.load_onnx(f"{folder}/{name}.onnx", dtype="float16").publish(name)
    return {load: models[name](*samples[load]).numpy() for load, name in texts.MODELS.items()}


class Peer(texts.Server):
    """A CUDA graph for each bucket of rows and of tokens."""

    def __init__(self, load, device, small):
        super().__init__(load)
        torch.set_grad_enabled(False)
        self.row_buckets, self.device = ROW_BUCKETS[load], device
        dtype = torch.float16 if device == "cuda" else torch.float32
        self.model = MiniLM(texts.MODELS[load], small).to(device, dtype)

    def prepare(self, mode):
        self.graphs = {}
        forward = peer.in_mode(self.model, mode, self.device, dynamic=True)
        shared = self.device == "cuda" and (torch.cuda.Stream(), torch.cuda.graph_pool_handle())
        for rows in reversed(self.row_buckets):  # the largest first: the others reuse its memory
            for tokens in reversed(peer.BUCKETS):
                inputs = [torch.ones(rows, tokens, dtype=torch.int64) for _ in texts.INPUTS]
                graph = peer.captured(forward, inputs, self.device, shared)
                self.graphs[rows, tokens] = graph, [each.numpy() for each in graph.inputs]

    def answer(self, *inputs):
        (rows, tokens), step = inputs[0].shape, peer.BUCKETS.step
        bucket = next(each for each in self.row_buckets if each >= rows)
        graph, places = self.graphs[bucket, -(-tokens // step) * step]
        for place, given in zip(places, inputs, strict=True):
            place[:rows, :tokens] = given
        places[1][:rows, tokens:] = 0  # the mask
        return graph().numpy()[:rows].copy()
