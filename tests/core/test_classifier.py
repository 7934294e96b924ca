import math

import pytest
import torch

from brainpro_core import SIZES, BrainPro, Classifier, Head
from brainpro_core.batch import Batch
from brainpro_core.classifier import classification_loss, pool, probabilities

TINY = SIZES["tiny"]


def noise(samples):
    return Batch.from_names(torch.randn(3, 2, samples), ["C3", "C4"])


def test_poolings():
    tokens = torch.arange(12.0).view(1, 12, 1)
    assert pool(tokens, "all").tolist() == [list(range(12))]
    assert pool(tokens, "avg").tolist() == [[2, 7, 10.5]]
    assert pool(tokens, "mean").tolist() == [[5.5]]


@pytest.mark.parametrize("pooling", ["all", "avg", "mean"])
@pytest.mark.parametrize("branches", [("motor",), ("other", "affective", "motor")])
@pytest.mark.parametrize(("classes", "logits"), [(2, 1), (5, 5)])
def test_any_pooling_and_branches_survive_saving(tmp_path, pooling, branches, classes, logits):
    classifier = Classifier.from_pretrained(BrainPro(TINY), Head(classes, 240, branches, pooling))
    classifier.save(tmp_path)
    batch = noise(240)
    found = Classifier.load(tmp_path)(batch)
    assert found.shape == (3, logits)
    assert torch.equal(found, classifier.eval()(batch))
    torch.testing.assert_close(probabilities(found).sum(1), torch.ones(3, dtype=torch.float64))


def test_fine_tuning_copies_all_but_the_positions_with_shared_first():
    pretrained = BrainPro(TINY)
    classifier = Classifier.from_pretrained(pretrained, Head(2, 40, ("motor",)))
    for encoder, source in zip(classifier.encoders, (3, 1), strict=True):
        for name, tensor in pretrained.encoders[source].state_dict().items():
            assert torch.equal(encoder.state_dict()[name], tensor) == ("positions" not in name)


def test_linear_probe_is_one_layer_on_the_pretrained_tokens():
    pretrained, batch = BrainPro(TINY), noise(40)
    head = Head(3, 40, ("other",), "mean", linear_probe=True)
    probe = Classifier.from_pretrained(pretrained, head).train()
    learning = [name for name, parameter in probe.named_parameters() if parameter.requires_grad]
    assert learning == ["head.weight", "head.bias"]
    tokens = pretrained.encode(batch.signal, ["C3", "C4"])
    features = torch.cat([tokens["shared"], tokens["other"]], dim=-1).mean(1)
    torch.testing.assert_close(probe(batch), probe.head(features))


def test_long_input_averages_the_logits_of_its_pieces():
    long, short = (Classifier(TINY, Head(3, n, ("motor",))).eval() for n in (4000, 2000))
    short.load_state_dict(long.state_dict())
    batch = noise(4000)
    first, second = (short(Batch(piece, batch.caps)) for piece in batch.signal.split(2000, -1))
    torch.testing.assert_close(long(batch), (first + second) / 2)


def test_only_more_than_two_classes_are_smoothed():
    binary = classification_loss(torch.tensor([[math.log(3)]]), torch.tensor([1]))
    assert binary.item() == pytest.approx(-math.log(0.75))
    chances = torch.tensor([[0.5, 0.25, 0.25]])
    smoothed = 0.9 * math.log(2) + 0.1 * 5 * math.log(2) / 3
    assert classification_loss(chances.log(), torch.tensor([0])).item() == pytest.approx(smoothed)


def test_unknown_branch_is_named():
    with pytest.raises(ValueError, match="No branch 'visual'"):
        Classifier.from_pretrained(BrainPro(TINY), Head(2, 40, ("visual",)))
