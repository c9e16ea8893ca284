"""Whole networks, with no operator left to PyTorch.

They are small and random, unless CKD_TEST_HUB is set: then they are the hub's, with real weights.
The real reranker, which is small, always runs.
"""

import collections
import multiprocessing
import os
from pathlib import Path

import pytest
import torch
import torchvision
import transformers
from compiling import compiled, device, programs_built, quiet, runs, same
from support import eventually
from torchvision.models import detection
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

import ckclient
import ckclient.torch

pytestmark = quiet
torch.set_num_threads(1)  # threads would not survive a fork
FROM_HUB = bool(os.environ.get("CKD_TEST_HUB"))

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
SMALL |= {"intermediate_size": 64, "vocab_size": 1000}
MINILM = "BertModel", "sentence-transformers/all-MiniLM-L6-v2", SMALL


def load(kind, name, small):
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    if FROM_HUB:
        return kind.from_pretrained(name, dtype=torch.float32)
    return kind(kind.config_class(**small)).eval()


def texts(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length // 2 :] = 0
    return {"input_ids": torch.randint(1000, (batch, length)), "attention_mask": mask}


def prompts(batch, length):
    return texts(batch, length) | {"use_cache": False}


def images(batch, _):
    side = 224 if FROM_HUB else 32
    return {"pixel_values": torch.randn(batch, 3, side, side)}


RERANKER = "BertForSequenceClassification", "cross-encoder/ms-marco-MiniLM-L6-v2", SMALL
VIT = "ViTForImageClassification", "google/vit-base-patch16-224", SMALL | {"image_size": 32}
GPT2 = "GPT2LMHeadModel", "openai-community/gpt2", SMALL
LLAMA = (
    "LlamaForCausalLM",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    SMALL | {"num_key_value_heads": 2},
)
RESNET = (
    "ResNetForImageClassification",
    "microsoft/resnet-50",
    {"depths": [2], "hidden_sizes": [32]},
)
ROWS = {
    "minilm": (MINILM, texts, "gelu"),
    "resnet": (RESNET, images, "relu"),
    "vit": (VIT, images, "gelu"),
    "gpt2": (GPT2, prompts, "gelu_tanh"),
    "llama": (LLAMA, prompts, "silu"),
}
if FROM_HUB:
    ROWS["reranker"] = RERANKER, texts, "gelu"
    ROWS["bert"] = ("BertModel", "google-bert/bert-base-uncased", SMALL), texts, "gelu"


@pytest.mark.parametrize(("source", "make", "activation"), ROWS.values(), ids=ROWS)
@torch.no_grad()
def test_a_network_is_one_fused_program(ck, monkeypatch, source, make, activation):
    model, calls = load(*source), []
    fast, call = compiled(model, ck, fullgraph=True), ckclient.Program.__call__
    monkeypatch.setattr(
        ckclient.Program, "__call__", lambda p, **x: calls.append(x) or call(p, **x)
    )
    with programs_built() as built:
        for shape in (2, 9), (3, 14):
            inputs = make(*shape)
            for each in filter(torch.is_tensor, inputs.values()):
                torch._dynamo.mark_dynamic(each, [0, 1] if each.ndim == 2 else 0)
            with runs(ck, 1):
                got = fast(**inputs)
            same(dict(got), dict(model(**inputs)), 1e-3 if FROM_HUB else 2e-5)
    [program] = built
    plan = program.explain(**calls[0])
    print(plan)
    counts = collections.Counter(x for step in plan.steps for x in (step.op, *step.fused.split()))
    layers = getattr(model.config, "num_hidden_layers", 0)
    assert (counts["attention"], counts["softmax"], counts["reduce"] - (not layers)) == (
        layers,
        0,
        0,
    )
    assert counts["norm"] == (layers and 2 * layers + 1)
    assert counts[activation] >= max(layers, 1)
    for step in (each for each in plan.steps if each.op == "attention"):
        heads = getattr(model.config, "num_key_value_heads", model.config.num_attention_heads)
        assert step.operands[1].shape[1] == heads
        assert make is not texts or step.operands[3].shape[1:3] == (1, 1)


@torch.no_grad()
def test_the_real_reranker_finds_the_answer(ck):
    kind, name, _ = RERANKER
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    except OSError as error:
        pytest.skip(f"{name} cannot be fetched: {error}")
    passages = ["Bread needs flour and water.", "The Seine flows through Paris.", "Paris is big."]
    questions = ["Which river runs through Paris?"] * len(passages)
    inputs = tokenizer(questions, passages, padding=True, return_tensors="pt")
    with runs(ck, 1):
        scores = compiled(model, ck, fullgraph=True)(**inputs).logits
    same(scores, model(**inputs).logits, 1e-4)
    assert scores.argmax() == 1


@torch.no_grad()
def test_mobilenet(ck):
    torch.manual_seed(0)
    kind = "mobilenet_v3_large" if FROM_HUB else "mobilenet_v3_small"
    model, x = torchvision.models.get_model(kind), torch.randn(4, 3, 64, 64)
    for norm in (each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        norm.momentum = 1
    model(x)  # with no statistics, the signal would fade to nothing
    with runs(ck, 1):
        got = compiled(model.eval(), ck, fullgraph=True)(x)
    assert got.std(0).mean() > 1e-3
    same(got, model(x))


@torch.no_grad()
def test_a_feature_pyramid_detector_up_to_its_boxes(ck):
    torch.manual_seed(0)
    stages = [torchvision.ops.Conv2dNormActivation(n, 8, stride=2).eval() for n in (3, 8, 8)]
    pyramid = torchvision.ops.FeaturePyramidNetwork([8, 8], 8, extra_blocks=LastLevelMaxPool())
    head, coder = (
        detection.retinanet.RetinaNetHead(8, 1, 3),
        detection._utils.BoxCoder((1, 1, 2, 2)),
    )
    anchors = torch.rand(8 * 5 + 4 * 3 + 2 * 2, 4) + torch.tensor([0, 0, 9, 9])

    def detect(image):
        fine = stages[1](stages[0](image))
        found = head(list(pyramid({"fine": fine, "coarse": stages[2](fine)}).values()))
        boxes = coder.decode_single(found["bbox_regression"][0], anchors)
        return found["cls_logits"].sigmoid(), boxes

    image = torch.randn(1, 3, 32, 20)
    with runs(ck, 1):
        same(compiled(detect, ck, fullgraph=True)(image), detect(image))


@torch.no_grad()
def test_a_published_encoder_takes_any_batch(ck):
    model = load(*MINILM)
    axes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", max=512)}
    shapes = {"input_ids": axes, "attention_mask": axes}
    ckclient.torch.publish(model, "encoder", (), texts(2, 9), dynamic_shapes=shapes, client=ck)
    program = ck.open("encoder")
    assert program.shapes["last_hidden_state"][:2] == ("batch", "length")
    for inputs in texts(1, 1), texts(1, 20), texts(3, 5):
        got = {name: torch.from_numpy(each) for name, each in program(**inputs).items()}
        same(got, dict(model(**inputs)), 1e-4)


@torch.no_grad()
def work(socket, model, length, pipe, is_calling):
    with ckclient.connect(socket) as ck:
        fast = compiled(model, ck, dynamic=True)
        fast(**texts(1, length + 1))
        inputs = texts(1, length)
        want = model(**inputs).last_hidden_state
        pipe.send("ready")
        while pipe.recv():
            is_calling.value = 1
            same(fast(**inputs).last_hidden_state, want, 1e-4)
            is_calling.value = 0
            pipe.send("ready")


def is_asleep(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].startswith("S")


def test_workers_share_one_program_and_their_batches(own_daemon):
    model, context, workers = load(*MINILM), multiprocessing.get_context("fork"), []
    for length in 5, 11, 18:
        (ours, theirs), is_calling = context.Pipe(), context.RawValue("b")
        arguments = own_daemon.socket, model, length, theirs, is_calling
        workers.append(
            (context.Process(target=work, args=arguments, daemon=True), ours, is_calling)
        )
        workers[-1][0].start()
        theirs.close()
    assert [pipe.recv() for _, pipe, _ in workers] == ["ready"] * 3
    with ckclient.connect(own_daemon.socket) as ck:
        before = device(ck)
        assert before.programs == 1
        assert before.constant_saved >= 2 * sum(each.nbytes for each in model.parameters())
        for _ in range(5):
            with own_daemon.stopped():
                for _, pipe, _ in workers:
                    pipe.send(True)
                eventually(lambda: all(flag.value and is_asleep(each) for each, _, flag in workers))
            assert [pipe.recv() for _, pipe, _ in workers] == ["ready"] * 3
        assert device(ck).batches - before.batches < device(ck).runs - before.runs == 15
    for process, pipe, _ in workers:
        pipe.send(False)
        process.join()
