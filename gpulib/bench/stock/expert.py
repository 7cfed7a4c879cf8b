"""A decoder as an expert would write it in plain PyTorch, on the weights of a transformers model.

Its cache is static, its products are joined where they share an input, and a step reads its token and its position
from the device. So a step can be compiled whole, and replayed as a CUDA graph with no trip to the host.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def joined(*layers: Any) -> nn.Linear:
    """One linear layer whose outputs are those of the given ones. GPT-2's are stored turned."""
    weight = torch.cat([one.weight if isinstance(one, nn.Linear) else one.weight.T for one in layers]).contiguous()
    linear = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    linear.weight = nn.Parameter(weight)
    if layers[0].bias is not None:
        linear.bias = nn.Parameter(torch.cat([one.bias for one in layers]))
    return linear


class Block(nn.Module):
    """One block of a GPT-2 or a Llama, with its cache."""

    def __init__(self, stock: Any, config: Any, length: int) -> None:
        super().__init__()
        self.gated = config.model_type != "gpt2"
        if self.gated:
            attention, mlp = stock.self_attn, stock.mlp
            self.norm1, self.norm2 = stock.input_layernorm, stock.post_attention_layernorm
            self.qkv, self.mix = joined(attention.q_proj, attention.k_proj, attention.v_proj), attention.o_proj
            self.up, self.down = joined(mlp.gate_proj, mlp.up_proj), mlp.down_proj
        else:
            attention, mlp = stock.attn, stock.mlp
            self.norm1, self.norm2 = stock.ln_1, stock.ln_2
            self.qkv, self.mix = joined(attention.c_attn), joined(attention.c_proj)
            self.up, self.down = joined(mlp.c_fc), joined(mlp.c_proj)
        self.size, self.scale, self.heads = attention.head_dim, attention.scaling, config.num_attention_heads
        self.key_heads = getattr(config, "num_key_value_heads", self.heads)
        self.cached_keys = nn.Buffer(self.qkv.weight.new_zeros(self.key_heads, length, self.size))
        self.cached_values = nn.Buffer(torch.zeros_like(self.cached_keys))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, positions: Tensor) -> Tensor:
        """Several tokens are a prompt from its start, and one is a step."""
        where = slice(len(positions)) if len(positions) > 1 else positions  # a slice is copied faster
        self.cached_keys[:, where] = k
        self.cached_values[:, where] = v
        if len(positions) > 1:
            return F.scaled_dot_product_attention(
                q[None], k[None], v[None], is_causal=True, scale=self.scale, enable_gqa=self.heads > self.key_heads
            )[0]
        # Written out, the compiler makes faster kernels of this than the fused ones are for one query.
        q = q.reshape(self.key_heads, -1, 1, self.size).float()
        scores = (q * self.cached_keys[:, None]).sum(-1) * self.scale
        unseen = torch.arange(scores.shape[-1], device=q.device) > positions
        weights = scores.masked_fill(unseen, -torch.inf).softmax(-1)
        return (weights[..., None] * self.cached_values[:, None]).sum(-2).to(v.dtype).view(self.heads, 1, self.size)

    def forward(self, x: Tensor, positions: Tensor, turn: Callable[[Tensor], Tensor]) -> Tensor:
        qkv = self.qkv(self.norm1(x)).view(len(x), -1, self.size).transpose(0, 1)
        q, k, v = qkv.split([self.heads, self.key_heads, self.key_heads])
        x = x + self.mix(self.attend(turn(q), turn(k), v, positions).transpose(0, 1).flatten(1))
        h = self.up(self.norm2(x))
        if self.gated:
            gate, h = h.chunk(2, -1)
            return x + self.down(F.silu(gate) * h)
        return x + self.down(F.gelu(h, approximate="tanh"))


class Decoder(nn.Module):
    """Continues one prompt greedily. Its text, its position and its latest logits stay on the device."""

    def __init__(self, stock: Any, ids: list[int], tokens: int) -> None:
        super().__init__()
        config, body, length = stock.config, stock.base_model, (len(ids) + tokens + 7) // 8 * 8
        activation = getattr(config, "hidden_act", None) or config.activation_function
        if (config.model_type, activation) not in {("gpt2", "gelu_new"), ("llama", "silu")}:
            raise ValueError(f"the expert decoder is a GPT-2 or a Llama, not a {config.model_type} with {activation}")
        self.rotary = config.model_type == "llama"
        self.embed, self.head = stock.get_input_embeddings(), stock.lm_head
        self.blocks = nn.ModuleList(Block(one, config, length) for one in (body.layers if self.rotary else body.h))
        self.norm = body.norm if self.rotary else body.ln_f
        device, self.prompt = self.head.weight.device, len(ids)
        self.everywhere = nn.Buffer(torch.arange(length, device=device))
        if self.rotary:
            cos, sin = body.rotary_emb(self.head.weight, self.everywhere[None])
            self.cos, self.sin = nn.Buffer(cos[0]), nn.Buffer(sin[0])
        else:
            self.places = body.wpe
        self.text = nn.Buffer(torch.tensor(ids + [0] * (length - len(ids)), device=device))
        self.position = nn.Buffer(torch.zeros(1, dtype=torch.long, device=device))

    def forward(self, positions: Tensor) -> Tensor:
        """Reads the text's tokens at those positions, appends the likeliest next one, and gives its logits."""

        def turn(x: Tensor) -> Tensor:
            if not self.rotary:
                return x
            first, second = x.chunk(2, -1)
            return x * self.cos[positions] + torch.cat([-second, first], -1) * self.sin[positions]

        x = self.embed(self.text[positions])
        if not self.rotary:
            x = x + self.places(positions)
        for block in self.blocks:
            x = block(x, positions, turn)
        logits, following = self.head(self.norm(x[-1:])), positions[-1:] + 1
        self.text[following] = logits.argmax(-1)
        self.position.copy_(following)
        return logits[0]

    def read_prompt(self) -> Tensor:
        return self(self.everywhere[: self.prompt])

    def step(self) -> Tensor:
        return self(self.position)
