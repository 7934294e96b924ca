import json
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainpro_core import PAPER_PROCESSES, SITES, SIZES, BrainPro, Process, frontend
from brainpro_core.batch import Batch
from brainpro_core.masking import masked_mean_square, random_mask
from brainpro_core.template import REGIONS, region_of

caps = st.lists(st.integers(0, 59), min_size=1, max_size=12, unique=True).map(tuple)


def tiny(processes=PAPER_PROCESSES):
    torch.manual_seed(0)
    return BrainPro(SIZES["tiny"], processes)


def noise_on(caps, samples=60):
    return Batch.from_windows([torch.randn(len(cap), samples) for cap in caps], caps)


def test_template_regions_and_priors():
    assert len(SITES) == 60
    assert {region_of(site) for site in SITES} == {*REGIONS, None}
    assert [sum(process.prior) for process in PAPER_PROCESSES] == [41, 39, 60]


@given(st.data(), caps)
def test_channel_order_does_not_matter(data, cap):
    model, names = tiny(), [SITES[site] for site in cap]
    order = data.draw(st.permutations(range(len(cap))))
    signal = torch.randn(2, len(cap), 60)
    reordered = model.encode(signal[:, order], [names[index] for index in order])
    torch.testing.assert_close(reordered, model.encode(signal, names), atol=1e-4, rtol=1e-4)


def test_channel_names_do_matter():
    model, signal = tiny(), torch.randn(1, 2, 60)
    tokens = model.encode(signal, ["T7", "C4"])["shared"]
    assert torch.equal(tokens, model.encode(signal.numpy(), ["t3", "C4"])["shared"])
    assert not torch.allclose(tokens, model.encode(signal, ["C4", "T7"])["shared"], atol=1e-2)


@given(st.lists(st.tuples(caps, st.integers(0, 2)), min_size=2, max_size=5))
def test_mixed_batch_equals_its_windows_one_at_a_time(windows):
    caps, y_proc = zip(*windows, strict=True)
    together, apart = tiny().double(), tiny().double()
    batch = Batch(noise_on(caps).signal.double(), caps)
    mask = random_mask(batch)
    output = together(batch, y_proc, mask, epoch=2)
    output.loss.backward()
    for row, cap in enumerate(caps):
        window = Batch(batch.signal[[row], : len(cap)], (cap,))
        single = apart(window, [y_proc[row]], mask[[row], : len(cap)], epoch=2)
        (single.loss / len(caps)).backward()
        torch.testing.assert_close(single.reconstruction[0], output.reconstruction[row, : len(cap)])
    for first, second in zip(together.parameters(), apart.parameters(), strict=True):
        torch.testing.assert_close(first.grad, second.grad, atol=1e-5, rtol=1e-4)


def test_chunk_size_does_not_change_tokens(monkeypatch):
    model, signal = tiny(), torch.randn(5, 3, 40)
    whole = model.encode(signal, SITES[:3])
    monkeypatch.setattr(frontend, "CPU_CHUNK_VALUES", 1000)
    torch.testing.assert_close(model.encode(signal, SITES[:3]), whole, atol=1e-4, rtol=1e-4)


def test_midline_cap_has_a_zero_region_mix():
    model, signal, names = tiny(), torch.randn(1, 3, 40), ["Fz", "Cz", "Pz"]
    before = model.encode(signal, names)["shared"]
    torch.nn.init.normal_(model.encoder("shared").front_end.region_filters)
    assert torch.equal(before, model.encode(signal, names)["shared"])


@given(st.lists(caps, min_size=1, max_size=4), st.integers(1, 7))
def test_mask_hides_half_of_each_window_rounded_up(caps, patches):
    mask = random_mask(noise_on(caps, 20 * patches))
    for hidden, cap in zip(mask, caps, strict=True):
        assert hidden[: len(cap)].sum() == hidden.sum() == math.ceil(len(cap) * patches / 2)


def test_hidden_samples_do_not_reach_the_model():
    model, batch = tiny(), noise_on([(0, 5, 9)])
    mask = random_mask(batch)
    altered = Batch(batch.signal + 3 * mask.repeat_interleave(20, dim=-1), batch.caps)
    assert torch.equal(*(model(each, [0], mask, 0).reconstruction for each in (batch, altered)))
    assert masked_mean_square(altered.signal - batch.signal, mask).item() == pytest.approx(9)


def test_own_processes_survive_saving(tmp_path):
    model = tiny([Process("visual", ("PO", "O")), Process("sleep")])
    model.save(tmp_path)
    loaded, signal = BrainPro.load(tmp_path), torch.randn(1, 2, 40)
    assert loaded.branches == ("visual", "sleep", "shared")
    assert loaded.priors.sum(1).tolist() == [10, 60]
    torch.testing.assert_close(*(each.encode(signal, ["O1", "O2"]) for each in (model, loaded)))
    with pytest.raises(FileExistsError):
        model.save(tmp_path)


def test_weights_are_as_readable_as_any_new_file(tmp_path):
    tiny().save(tmp_path / "model")
    assert len({file.stat().st_mode for file in (tmp_path / "model").iterdir()}) == 1


def test_newer_model_format_is_refused(tmp_path):
    tiny().save(tmp_path)
    file = tmp_path / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        BrainPro.load(tmp_path)


@pytest.mark.parametrize(
    ("shape", "names", "message"),
    [
        ((1, 2, 40), ["C3", "ECG"], "Not template sites: ECG"),
        ((1, 2, 40), ["T3", "T7"], "same site twice: T3, T7"),
        ((1, 3, 40), ["C3", "C4"], "2 channels"),
        ((1, 1, 50), ["C3"], "multiple of 20"),
        ((1, 1, 2020), ["C3"], "at most 2000"),
    ],
)
def test_bad_input_is_named(shape, names, message):
    with pytest.raises(ValueError, match=message):
        tiny().encode(torch.zeros(shape), names)
