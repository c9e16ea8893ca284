"""docs/examples/generate.py, on a small random model, or with CKD_TEST_HUB on SmolLM2."""

import itertools
import os
import runpy
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from compiling import device, quiet
from huggingface_hub import snapshot_download
from support import ROOT

import ckclient

pytestmark = quiet
SCRIPT = ROOT / "docs/examples/generate.py"
example = runpy.run_path(str(SCRIPT))
PROMPTS = [[5, 17, 3, 88, 41, 9, 60], [7], [30, 31, 32]]
COUNT, CONTEXT = 12, 64


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if os.environ.get("CKD_TEST_HUB"):
        files = ["*.json", "model*.safetensors"]
        return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))
    torch.manual_seed(0)
    rope = {"rope_type": "llama3", "rope_theta": 100.0, "original_max_position_embeddings": 32}
    rope |= {"factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    config = transformers.LlamaConfig(
        vocab_size=100,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        rope_parameters=rope,
        initializer_range=0.2,
    )
    path = tmp_path_factory.mktemp("llama")
    transformers.LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(path)
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({f"w{i}": i for i in range(100)}, "w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def greedy(folder):
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def reply(prompt, **options):
        tokens = model.generate(
            torch.tensor([prompt]), do_sample=False, max_new_tokens=COUNT, **options
        )
        return tokens[0, len(prompt) :].tolist()

    return reply


def test_streams_of_several_clients_share_batches(own_daemon, folder, greedy):
    clients = [ckclient.connect(own_daemon.socket) for _ in PROMPTS]
    model = example["load"](folder, "float32")
    streams = [example["Stream"](ck, example["build"](ck, *model, CONTEXT)) for ck in clients]
    wanted = [greedy(prompt, eos_token_id=None) for prompt in PROMPTS]
    for stream, prompt, want in zip(streams, PROMPTS, wanted, strict=True):
        assert list(itertools.islice(stream.generate(prompt), COUNT)) == want
    replies = [[next(each.generate(prompt))] for each, prompt in zip(streams, PROMPTS, strict=True)]
    before = device(clients[0])
    for position in range(COUNT - 1):
        for stream, prompt, reply in zip(streams, PROMPTS, replies, strict=True):
            stream.token[0], stream.start[0] = reply[-1], len(prompt) + position
        with own_daemon.stopped():
            tickets = [stream.step.submit() for stream in streams]
        for stream, ticket, reply in zip(streams, tickets, replies, strict=True):
            reply.append(int(stream.step.wait(ticket)["next"][0]))
    assert replies == wanted
    after = device(clients[0])
    assert after.programs == 1
    assert after.batches - before.batches < after.runs - before.runs


def test_the_command_prints_the_reply(daemon, folder, greedy, monkeypatch, capsys):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    text = "Why is the sky blue?" if tokenizer.chat_template else "w5 w17 w3"
    prompt = example["encode"](tokenizer, text)
    options = ["--model", str(folder), "--dtype", "float32", "--tokens", str(COUNT)]
    monkeypatch.setenv("CKD_SOCKET", str(daemon.socket))
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, text, *options])
    example["main"]()
    assert capsys.readouterr().out == tokenizer.decode(greedy(prompt, eos_token_id=None)) + "\n"
