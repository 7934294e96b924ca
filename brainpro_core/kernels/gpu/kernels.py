"""The front end's Triton kernels.

Activations are (window, time, electrode, feature), with ROWS electrodes of which only those present
are ever read or written. A program walks along time, one tile a step. Each stage applies the norm
and GELU of the stage before as it reads, and sums for its own norm as it writes. Every window has
weights of its own, so one launch serves any mix of encoders. N counts features, K spatial filters
and T samples.
"""

import os

import triton
import triton.language as tl

ROWS = tl.constexpr(64)
TAPS = tl.constexpr(16)  # the first convolution's 15, and a zero
# A norm's correction to a gradient is often under half a bfloat16 step. Added to a bfloat16 value
# and rounded again it would vanish every time, so the sum is moved off that grid first.
OFF_GRID = tl.constexpr(0.7236068)
INTERPRETED = tl.constexpr(os.environ.get("TRITON_INTERPRET") == "1")


@triton.jit
def _gelu(x: tl.tensor, EXACT: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Return the value and the slope. The fitted form errs by under 3e-5, before the tanh."""
    if EXACT:
        cdf = 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)
        density = 0.3989422804014327 * tl.exp(-0.5 * x * x)
    else:
        square = tl.minimum(x * x, 49.0)
        inner = x * (0.79750788 + square * (0.037005646 - 0.00035151679 * square))
        if INTERPRETED:
            tanh = 2 * tl.sigmoid(2 * inner) - 1
        else:
            tanh = tl.inline_asm_elementwise(
                "tanh.approx.f32 $0, $1;", "=f,f", [inner], tl.float32, True, 1
            )
        cdf = 0.5 + 0.5 * tanh
        density = (1 - tanh * tanh) * (0.39875394 + square * (0.055508469 - 0.00087879198 * square))
    return x * cdf, cdf + x * density


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, total: tl.tensor = None) -> tl.tensor:
    return tl.dot(a, b, total, input_precision="ieee")


@triton.jit
def _grid(M: tl.constexpr, N: tl.constexpr) -> tl.tensor:
    return tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def _place(counts: tl.tensor, CHUNK: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Return this program's window, first sample, number among all, and present rows."""
    window = tl.program_id(1).to(tl.int64)
    number = window * tl.num_programs(0) + tl.program_id(0)
    present = tl.arange(0, ROWS)[:, None] < tl.load(counts + window)
    return window, tl.program_id(0) * CHUNK, number, present


@triton.jit
def _load_pair(table: tl.tensor, window: tl.tensor, N: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    places = table + window * 2 * N + tl.arange(0, N)
    return tl.load(places), tl.load(places + N)


@triton.jit
def _store_pair(
    table: tl.tensor, number: tl.tensor, first: tl.tensor, second: tl.tensor, N: tl.constexpr
) -> None:
    places = table + number * 2 * N + tl.arange(0, N)
    tl.store(places, first)
    tl.store(places + N, second)


@triton.jit
def first(
    x: tl.tensor,
    weight: tl.tensor,
    counts: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    x += window * (T + TAPS) * ROWS + _grid(TAPS, ROWS)
    out += window * T * ROWS * N + _grid(ROWS, N)
    taps = tl.load(weight + window * TAPS * N + _grid(TAPS, N))
    total, square = tl.zeros((ROWS, N), tl.float32), tl.zeros((ROWS, N), tl.float32)
    for step in tl.range(CHUNK, num_stages=STAGES):
        t = start + step
        z = _dot(tl.trans(tl.load(x + t * ROWS)), taps)
        tl.store(out + t * ROWS * N, z, present)
        total += z
        square += z * z
    _store_pair(sums, number, tl.sum(total, 0), tl.sum(square, 0), N)  # absent rows of x are zero


@triton.jit
def first_backward(
    x: tl.tensor,
    weight: tl.tensor,
    counts: tl.tensor,
    d_out: tl.tensor,
    d_sums: tl.tensor,
    d_taps: tl.tensor,
    d_weight: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    x += window * (T + TAPS) * ROWS + _grid(TAPS, ROWS)
    d_out += window * T * ROWS * N + _grid(ROWS, N)
    d_taps += window * T * TAPS * ROWS + _grid(TAPS, ROWS)
    taps = tl.load(weight + window * TAPS * N + _grid(TAPS, N))
    d_total, d_square = _load_pair(d_sums, window, N)
    d_w = tl.zeros((TAPS, N), tl.float32)
    for step in tl.range(CHUNK, num_stages=STAGES):
        t = start + step
        recent = tl.load(x + t * ROWS)
        z = _dot(tl.trans(recent), taps)
        d_z = (
            tl.load(d_out + t * ROWS * N, present, 0) + d_total[None, :] + 2 * d_square[None, :] * z
        )
        d_z = (d_z * OFF_GRID).to(taps.dtype)
        d_w = _dot(recent, d_z, d_w)
        tl.store(
            d_taps + t * TAPS * ROWS,
            tl.trans(_dot(d_z, tl.trans(taps))) / OFF_GRID,
            tl.trans(present),
        )
    tl.store(d_weight + number * TAPS * N + _grid(TAPS, N), d_w / OFF_GRID)


@triton.jit
def overlap_add(
    d_taps: tl.tensor,
    counts: tl.tensor,
    d_x: tl.tensor,
    T: tl.tensor,
    CHUNK: tl.constexpr,
) -> None:
    """Sum the input's gradient. Padded sample `s` was tap `k` of output `s - k`."""
    window, start, _, present = _place(counts, CHUNK)
    samples = start + tl.arange(0, CHUNK)[:, None]
    rows = tl.arange(0, ROWS)[None, :]
    total = tl.zeros((CHUNK, ROWS), tl.float32)
    for k in tl.static_range(TAPS - 1):
        inside = (samples >= k) & (samples - k < T) & tl.trans(present)
        total += tl.load(d_taps + ((window * T + samples - k) * TAPS + k) * ROWS + rows, inside, 0)
    tl.store(d_x + (window * (T + TAPS) + samples) * ROWS + rows, total, samples < T + TAPS)


@triton.jit
def convolve(
    z: tl.tensor,
    norm: tl.tensor,
    weight: tl.tensor,
    counts: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
    EXACT: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    z += window * T * ROWS * N + _grid(ROWS, N)
    out += window * T * ROWS * N + _grid(ROWS, N)
    scale, shift = _load_pair(norm, window, N)
    weight += window * 3 * N * N + _grid(N, N)
    w0, w1, w2 = tl.load(weight), tl.load(weight + N * N), tl.load(weight + 2 * N * N)
    total, square = tl.zeros((ROWS, N), tl.float32), tl.zeros((ROWS, N), tl.float32)
    one_in, two_in = tl.zeros((ROWS, N), tl.float32), tl.zeros((ROWS, N), tl.float32)
    for step in tl.range(CHUNK + 2, num_stages=STAGES):
        t = start + step - 1
        inside = present & (t >= 0) & (t < T)
        a, _ = _gelu(tl.load(z + t * ROWS * N, inside, 0) * scale[None, :] + shift[None, :], EXACT)
        a = tl.where(inside, a, 0).to(w0.dtype)
        done = _dot(a, w2, two_in)  # output t - 1 now has its three taps
        two_in = _dot(a, w1, one_in)
        one_in = _dot(a, w0)
        tl.store(out + (t - 1) * ROWS * N, done, present & (t > start))
        done = tl.where(t > start, done, 0)
        total += done
        square += done * done
    _store_pair(sums, number, tl.sum(total, 0), tl.sum(square, 0), N)


@triton.jit
def convolve_backward(
    z: tl.tensor,
    norm: tl.tensor,
    weight: tl.tensor,
    counts: tl.tensor,
    out: tl.tensor,
    d_out: tl.tensor,
    d_sums: tl.tensor,
    d_z: tl.tensor,
    d_norm: tl.tensor,
    d_weight: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
    EXACT: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    tile = window * T * ROWS * N + _grid(ROWS, N)
    scale, shift = _load_pair(norm, window, N)
    d_total, d_square = _load_pair(d_sums, window, N)
    weight += window * 3 * N * N + tl.trans(_grid(N, N))
    w0, w1, w2 = tl.load(weight), tl.load(weight + N * N), tl.load(weight + 2 * N * N)
    d_scale, d_shift = tl.zeros((ROWS, N), tl.float32), tl.zeros((ROWS, N), tl.float32)
    d_w0, d_w1, d_w2 = (
        tl.zeros((N, N), tl.float32),
        tl.zeros((N, N), tl.float32),
        tl.zeros((N, N), tl.float32),
    )
    before, now = tl.zeros((ROWS, N), w0.dtype), tl.zeros((ROWS, N), w0.dtype)
    for step in tl.range(CHUNK + 2, num_stages=STAGES):
        t = start + step - 2
        inside, ahead = present & (t >= -1) & (t + 1 < T), tile + (t + 1) * ROWS * N
        after = (
            tl.load(d_out + ahead, inside, 0)
            + d_total[None, :]
            + 2 * d_square[None, :] * tl.load(out + ahead, inside, 0)
        )
        after = tl.where(inside, after * OFF_GRID, 0).to(w0.dtype)
        own = present & (t >= start)
        value = tl.load(z + tile + t * ROWS * N, own, 0).to(tl.float32)
        a, slope = _gelu(value * scale[None, :] + shift[None, :], EXACT)
        d_u = tl.where(own, _dot(after, w0, _dot(now, w1, _dot(before, w2))) * slope, 0)
        tl.store(d_z + tile + t * ROWS * N, d_u * (scale / OFF_GRID)[None, :], own)
        d_scale += d_u * value
        d_shift += d_u
        a = tl.trans(tl.where(own, a, 0).to(w0.dtype))
        d_w0, d_w1, d_w2 = _dot(a, after, d_w0), _dot(a, now, d_w1), _dot(a, before, d_w2)
        before, now = now, after
    _store_pair(d_norm, number, tl.sum(d_scale, 0) / OFF_GRID, tl.sum(d_shift, 0) / OFF_GRID, N)
    d_weight += number * 3 * N * N + _grid(N, N)
    tl.store(d_weight, d_w0 / OFF_GRID)
    tl.store(d_weight + N * N, d_w1 / OFF_GRID)
    tl.store(d_weight + 2 * N * N, d_w2 / OFF_GRID)


@triton.jit
def _by_group(window: tl.tensor, T: tl.tensor, K: tl.constexpr, N: tl.constexpr) -> tl.tensor:
    """Return places in (group, window, time, filter, feature), so that a patch is a row."""
    filters = tl.arange(0, K)[:, None]
    first = ((filters // (K // 8)) * tl.num_programs(1) + window) * T * (K // 8)
    return (first + filters % (K // 8)) * N + tl.arange(0, N)[None, :]


@triton.jit
def mix(
    z: tl.tensor,
    norm: tl.tensor,
    spatial: tl.tensor,
    counts: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
    EXACT: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    z += window * T * ROWS * N + _grid(ROWS, N)
    out += _by_group(window, T, K, N)
    scale, shift = _load_pair(norm, window, N)
    filters = tl.load(spatial + window * K * ROWS + _grid(K, ROWS))  # zero for absent rows
    total, square = tl.zeros((K, N), tl.float32), tl.zeros((K, N), tl.float32)
    for step in tl.range(CHUNK, num_stages=STAGES):
        t = start + step
        a, _ = _gelu(tl.load(z + t * ROWS * N, present, 0) * scale[None, :] + shift[None, :], EXACT)
        g, _ = _gelu(_dot(filters, a.to(filters.dtype)), EXACT)
        tl.store(out + t * (K // 8) * N, g)
        total += g
        square += g * g
    _store_pair(sums, number, tl.sum(total, 1), tl.sum(square, 1), K)


@triton.jit
def mix_backward(
    z: tl.tensor,
    norm: tl.tensor,
    spatial: tl.tensor,
    counts: tl.tensor,
    d_out: tl.tensor,
    d_sums: tl.tensor,
    d_z: tl.tensor,
    d_norm: tl.tensor,
    d_mix: tl.tensor,
    T: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    CHUNK: tl.constexpr,
    STAGES: tl.constexpr,
    EXACT: tl.constexpr,
) -> None:
    window, start, number, present = _place(counts, CHUNK)
    tile = window * T * ROWS * N + _grid(ROWS, N)
    d_out += _by_group(window, T, K, N)
    scale, shift = _load_pair(norm, window, N)
    d_total, d_square = _load_pair(d_sums, window, K)
    filters = tl.load(spatial + window * K * ROWS + _grid(K, ROWS))
    d_scale, d_shift = tl.zeros((ROWS, N), tl.float32), tl.zeros((ROWS, N), tl.float32)
    d_filters = tl.zeros((K, ROWS), tl.float32)
    for step in tl.range(CHUNK, num_stages=STAGES):
        t = start + step
        value = tl.load(z + tile + t * ROWS * N, present, 0).to(tl.float32)
        a, slope = _gelu(value * scale[None, :] + shift[None, :], EXACT)
        a = a.to(filters.dtype)
        g, g_slope = _gelu(_dot(filters, a), EXACT)
        d_g = tl.load(d_out + t * (K // 8) * N) + d_total[:, None] + 2 * d_square[:, None] * g
        d_m = (d_g * g_slope).to(filters.dtype)
        d_filters = _dot(d_m, tl.trans(a), d_filters)
        d_u = _dot(tl.trans(filters), d_m) * slope
        tl.store(d_z + tile + t * ROWS * N, d_u * scale[None, :], present)
        d_scale += d_u * value
        d_shift += d_u
    _store_pair(d_norm, number, tl.sum(d_scale, 0), tl.sum(d_shift, 0), N)
    tl.store(d_mix + number * K * ROWS + _grid(K, ROWS), d_filters)
