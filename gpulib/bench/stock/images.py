"""Stock classifiers: timm's or transformers' own code, on the weights that Warpbook loaded."""

import copy
import functools
import gc
import json
from pathlib import Path
from typing import Any

import timing
import timm
import torch
import torch._inductor.config


class Logits(torch.nn.Module):
    """Makes a transformers model return a plain tensor, as timm's do."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.inner(x).logits


@functools.cache
def load(weights: str) -> torch.nn.Module:
    """Builds the model that the config.json beside the weights names, in fp32 on the CPU."""
    folder = Path(weights).parent
    config = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
    if "architecture" in config:
        return timm.create_model(
            config["architecture"], num_classes=config["num_classes"], checkpoint_path=weights
        ).eval()
    import transformers

    # Under torch.compile, "sdpa" gets a mask that hides nothing, which rules out the fused attention kernels and
    # doubles a ViT's time. The same function under another name gets none.
    transformers.AttentionInterface.register("unmasked", transformers.AttentionInterface()["sdpa"])
    net = transformers.AutoModelForImageClassification.from_pretrained(folder, attn_implementation="unmasked")
    return Logits(net).eval()


def read(photos: str, side: int) -> torch.Tensor:
    return torch.frombuffer(bytearray(Path(photos).read_bytes()), dtype=torch.float32).view(-1, 3, side, side)


@torch.no_grad()
def logits(weights: str, photos: str, side: int) -> list[float]:
    """The reference: fp32 on the CPU."""
    return load(weights)(read(photos, side)).flatten().tolist()


@torch.no_grad()
def time(weights: str, photos: str, side: int, batch: int, precision: str, form: str) -> dict[str, Any]:
    """Times one form on a batch in which the photos take turns."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = form != "eager"
    dtype = torch.float16 if precision == "fp16" else torch.float32
    layout = torch.contiguous_format if form == "eager" else torch.channels_last
    net: Any = copy.deepcopy(load(weights))
    net = net.to("cuda", dtype, memory_format=layout)
    x = read(photos, side)
    x = x[torch.arange(batch) % len(x)].to("cuda", dtype, memory_format=layout)

    if form == "eager":
        times = timing.wall_clock(lambda: net(x))
        out = net(x)
    else:
        if form == "compiled":
            torch.compiler.reset()
            torch._inductor.config.freezing = True
            net = torch.compile(net, dynamic=False)
        graph, out = timing.captured(lambda: net(x))
        times = timing.wall_clock(graph.replay)
    return {"times": times, "logits": out.float().flatten().tolist(), "peak": torch.cuda.max_memory_reserved()}
