"""Real models as ONNX files: fetched from the hub, or exported by either of PyTorch's exporters.

Run as a script with a folder and names such as bert.dynamo, it prepares those files there.
With a third part, as in bert.dynamo.random, a model has two layers of random weights, and needs no
network.
"""

import sys
from pathlib import Path

import numpy as np

HUB = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
}
TRANSFORMERS = {
    "minilm": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
    "reranker": ("AutoModelForSequenceClassification", "cross-encoder/ms-marco-MiniLM-L6-v2"),
    "bert": ("AutoModel", "google-bert/bert-base-uncased"),
    "resnet": ("AutoModelForImageClassification", "microsoft/resnet-50"),
    "vit": ("AutoModelForImageClassification", "google/vit-base-patch16-224"),
    "gpt2": ("AutoModelForCausalLM", "openai-community/gpt2"),
    "smollm2": ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
}
MINILM = {"hidden_size": 384, "intermediate_size": 1536}
SMOLLM2 = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9}
CONFIGS = {
    "minilm": ("bert", MINILM),
    "reranker": ("bert", MINILM | {"num_labels": 1}),
    "bert": ("bert", {}),
    "resnet": ("resnet", {"depths": [2, 2, 2, 2]}),
    "vit": ("vit", {}),
    "gpt2": ("gpt2", {}),
    "smollm2": ("llama", SMOLLM2 | {"num_key_value_heads": 3}),
}
IMAGES = ["resnet", "vit", "mobilenet", "detector"]
DECODERS = ["gpt2", "smollm2"]
NAMES = [f"{name}.hub" for name in HUB] + [
    f"{name}.{exporter}"
    for name in [*TRANSFORMERS, "mobilenet", "detector"]
    for exporter in ["script", "dynamo"]
]


def inputs(name, batch=2, length=24, seed=0):
    """The last sequence of a batch is padded."""
    random = np.random.default_rng(seed)
    model = name.split(".")[0]
    if model in IMAGES:
        return {"pixel_values": random.standard_normal((batch, 3, 224, 224), np.float32)}
    ids = random.integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[1:][-1:, length * 2 // 3 :] = 0
    types = {} if model in DECODERS else {"token_type_ids": random.integers(0, 2, ids.shape)}
    return {"input_ids": ids, "attention_mask": mask} | types


def settled(model, images):
    """Random weights give vanishing activations until the batch norms have seen some."""
    import torch

    for each in model.modules():
        if isinstance(each, torch.nn.BatchNorm2d):
            each.momentum = 1.0
    with torch.no_grad():
        model.train()(images)


def network(model, example, is_random):
    """A module, and the function that applies it to the inputs."""
    import torch

    torch.manual_seed(0)
    if model in TRANSFORMERS:
        import transformers

        kind, repository = TRANSFORMERS[model]
        if is_random:
            family, sizes = CONFIGS[model]
            config = transformers.AutoConfig.for_model(family, num_hidden_layers=2, **sizes)
            module = getattr(transformers, kind).from_config(config)
        else:
            module = getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32)
        options = {"use_cache": False} if model in DECODERS else {}
        return module, lambda *given: module(**dict(zip(example, given, strict=True)), **options)[0]

    from torchvision import models

    if model == "mobilenet":
        module = models.mobilenet_v3_large()
        settled(module, example["pixel_values"])
        return module, module

    module = models.detection.retinanet_resnet50_fpn(weights_backbone=None, num_classes=4)
    settled(module.backbone, example["pixel_values"])

    def detect(images):
        features = list(module.backbone(images).values())
        heads = module.head(features)
        first = models.detection.image_list.ImageList(images, [images.shape[-2:]])
        anchors = module.anchor_generator(first, features)[0]
        anchors = anchors.expand(images.shape[0], -1, 4).reshape(-1, 4)
        boxes = module.box_coder.decode_single(heads["bbox_regression"].reshape(-1, 4), anchors)
        return boxes.reshape(images.shape[0], -1, 4), heads["cls_logits"].sigmoid()

    return module, detect


def export(name, path):
    import torch

    model, exporter, *random = name.split(".")
    example = {key: torch.from_numpy(value) for key, value in inputs(name).items()}
    module, apply = network(model, example, bool(random))

    class Applied(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.module = module

        def forward(self, *given):
            return apply(*given)

    axes = {0: "batch"} if model in IMAGES else {0: "batch", 1: "length"}
    if exporter == "dynamo":
        options = {"dynamic_shapes": (tuple(axes for _ in example),), "verbose": False}
    else:
        options = {"dynamic_axes": dict.fromkeys(example, axes), "opset_version": 14}
    torch.onnx.export(
        Applied().eval(),
        tuple(example.values()),
        path,
        input_names=list(example),
        dynamo=exporter == "dynamo",
        **options,
    )


def prepare(folder, name):
    model, source, *_ = name.split(".")
    if source == "hub":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*HUB[model]))
    path = Path(folder) / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        export(name, path)
    return path


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        print(prepare(sys.argv[1], wanted), flush=True)
