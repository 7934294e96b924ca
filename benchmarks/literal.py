"""The model step by step as the paper states it: the tests' oracle and the benchmarks' baseline.

It borrows a BrainPro's parameters and none of its code. It takes a whole batch of one cap and one
process at once, and builds a graph for every encoder.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from brainpro_core import SITES, BrainPro, Classifier
from brainpro_core.batch import Batch
from brainpro_core.template import REGIONS, Cap, region_of

PATCH = 20


def transformer(module: nn.Module, tokens: Tensor) -> Tensor:
    tokens = tokens + module.positions[:, : tokens.shape[1]]
    for block in module.blocks:
        thirds = block.qkv(block.attention_norm(tokens)).chunk(3, dim=-1)
        query, key, value = (x.unflatten(-1, (block.heads, -1)).transpose(1, 2) for x in thirds)
        attention = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1)
        tokens = tokens + block.attention_out((attention @ value).transpose(1, 2).flatten(2))
        tokens = tokens + block.mlp_out(F.gelu(block.mlp_in(block.mlp_norm(tokens))))
    return module.norm(tokens)


def encode(encoder: nn.Module, signal: Tensor, cap: Cap) -> Tensor:
    front = encoder.front_end
    hidden = signal[:, None]
    for convolution, norm in zip(front.convolutions, front.norms, strict=True):
        hidden = F.gelu(norm(convolution(hidden)))

    by_channel = torch.einsum("bfct,ck->bkft", hidden, front.channel_filters[list(cap)])
    members = [[region_of(SITES[site]) == region for site in cap] for region in REGIONS]
    members = torch.tensor(members).to(signal)
    shares = members / members.sum(1, keepdim=True).clamp(min=1)
    averages = torch.einsum("bfct,rc->brft", hidden, shares)
    by_region = torch.einsum("brft,rk->bkft", averages, front.region_filters)
    filtered = [front.region_norm(F.gelu(by_region)), front.channel_norm(F.gelu(by_channel))]

    patches = torch.cat(filtered, dim=1).unflatten(-1, (-1, PATCH)).permute(0, 3, 1, 2, 4)
    return transformer(encoder.transformer, F.gelu(front.projection(patches.flatten(2))))


def classify(model: Classifier, signal: Tensor, cap: Cap) -> Tensor:
    tokens = torch.cat([encode(encoder, signal, cap) for encoder in model.encoders], dim=-1)
    assert model.settings.pooling == "avg"
    return model.head(tokens.unflatten(1, (-1, 5)).mean(2).flatten(1))


def separation(first: Tensor, second: Tensor) -> Tensor:
    return (F.cosine_similarity(first, second, dim=-1) - 0.1).clamp(min=0).mean()


def loss_of_one_kind(
    model: BrainPro, signal: Tensor, cap: Cap, process: int, mask: Tensor, epoch: int
) -> Tensor:
    masked = torch.where(mask[..., None], model.mask_token, signal.unflatten(-1, (-1, PATCH)))
    *by_process, shared = (encode(encoder, masked.flatten(2), cap) for encoder in model.encoders)
    active, decoder = by_process.pop(process), model.decoders[process]
    decoded = decoder.output(transformer(decoder.transformer, torch.cat([active, shared], dim=-1)))
    rebuilt = decoded.unflatten(-1, (len(SITES), PATCH)).transpose(1, 2).flatten(2)[:, list(cap)]
    weight = 0.5 + torch.sigmoid(epoch * (model.priors[process, list(cap)] - 0.5))
    reconstruction = (weight[:, None] * (rebuilt - signal) ** 2).mean()
    apart = sum(separation(active, inactive.detach()) for inactive in by_process)
    return reconstruction + separation(shared, active) + apart


def loss(model: BrainPro, batch: Batch, y_proc: list[int], mask: Tensor, epoch: int) -> Tensor:
    """Compute the loss in one sub-batch for each cap and process. All windows weigh the same."""
    kinds, total = list(zip(batch.caps, y_proc, strict=True)), batch.signal.new_zeros(())
    for cap, process in dict.fromkeys(kinds):
        rows = [row for row, kind in enumerate(kinds) if kind == (cap, process)]
        signal, hidden = batch.signal[rows, : len(cap)], mask[rows, : len(cap)]
        own = loss_of_one_kind(model, signal, cap, process, hidden, epoch)
        total = total + own * len(rows) / len(batch)
    return total
