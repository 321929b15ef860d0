"""The scores that read the head's weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

from labelwise.config import HeadSettings
from labelwise.evaluation.ood_scores import last_layer
from labelwise.model.backbones import Backbone
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.tiny import TinyNet
from labelwise.ood import LastLayer, NotApplicableError
from labelwise.ood.react import ReAct
from labelwise.ood.vim import ViM
from labelwise.uncertainty.heads import LINKS, Head
from labelwise.uncertainty.outputs import Outputs

# Minus the scores of pytorch-ood 0.4.0 for `problem()`, after a fit on its training features:
#   ViM(None, d=6, w=weight, b=bias)
#   ReAct(None, head, percentile=0.9, detector=lambda logits: -softplus(logits).sum(1))
PYTORCH_OOD = {
    ViM: [-3.25139, -7.13402, -1.86867, -1.36274, -4.79676],
    ReAct: [12.9782, 11.96104, 10.28024, 12.79869, 12.30555],
}


class Squared(Head):
    def forward(self, features):
        return super().forward(features.square())


def problem(bias=3.0):
    """A head, and its outputs for training images and for five others."""
    random = np.random.RandomState(0)  # Its stream never changes.
    weight, offset, train, new = (
        torch.from_numpy(random.normal(size=shape)).float() for shape in [(4, 12), 4, (200, 12), (5, 12)]
    )
    head = LastLayer(0.3 * weight[:, None], bias + offset[:, None], "logit")
    features = (train.abs() * torch.linspace(0.2, 1.5, 12), new.abs())
    return head, *(Outputs(each @ head.weight[:, 0].T + head.bias[:, 0], each) for each in features)


def scored(detector, head, known, new):
    detector.head = head
    detector.fit(known, seed=0)
    return detector.score(new)


def classifier(link, head="labelwise.Head", hidden=0):
    torch.manual_seed(0)
    backbone = Backbone(TinyNet(), {"model": "tiny"}, 96, (0.5,) * 3, (0.25,) * 3)
    preprocessing = Preprocessing(24, 24, False, (0.5,) * 3, (0.25,) * 3)
    model = Classifier(backbone, "abc", link, preprocessing, hidden, HeadSettings(name="any", _target_=head))
    for tensor in [*model.head.parameters(), *model.scaling.buffers()]:
        tensor.detach().uniform_(0.5, 1.5) if tensor.ndim == 1 else tensor.detach().normal_(std=0.1)
    return model.eval().requires_grad_(False)


@pytest.mark.parametrize("kind", PYTORCH_OOD)
def test_it_agrees_with_pytorch_ood(kind):
    assert scored(kind(), *problem()).tolist() == pytest.approx(PYTORCH_OOD[kind], rel=1e-4)


def test_vim_punishes_a_residual_though_every_logit_is_negative():
    head, known, new = problem(bias=-20.0)
    assert known.logits.max() < 0
    assert (scored(ViM(), head, known, new) < new.logits.logsumexp(1)).all()


@pytest.mark.parametrize("bias", [3.0, 3e4])
def test_vim_keeps_its_digits_however_far_the_origin(bias):
    head, known, new = problem(bias)
    origin = -np.linalg.pinv(head.weight[:, 0].double().numpy()) @ head.bias[:, 0].double().numpy()
    minor_axes = np.linalg.svd(known.features.numpy() - origin).Vh[6:].T
    usual, own = (
        np.linalg.norm((each.features.numpy() - origin) @ minor_axes, axis=1) for each in (known, new)
    )
    known, new = (replace(each, logits=torch.ones(len(each), 1)) for each in (known, new))
    np.testing.assert_allclose(scored(ViM(), head, known, new), 1 - own / usual.mean(), atol=1e-4)


def test_vim_reads_two_raw_outputs_as_their_difference():
    head, known, new = problem()
    weight, bias = (torch.cat([part + part.flip(0), part.flip(0)], 1) for part in (head.weight, head.bias))
    found = scored(ViM(), LastLayer(weight, bias, "softplus"), known, new)
    assert found.tolist() == pytest.approx(PYTORCH_OOD[ViM], rel=1e-4)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("head", "hidden"), [("Head", 0), ("SpatialHead", 0), ("SpatialHead", 7)])
def test_react_is_the_model_itself_on_clipped_features(link, head, hidden):
    model, pooled = classifier(link, f"labelwise.{head}", hidden), torch.randn(20, 96)
    features = Features(pooled, torch.randn(20, *model.patch_shape) if model.patch_shape else None)
    outputs = model.read(features, model.neck(pooled) if hidden else None)
    clipped = outputs.last_input.clamp(max=outputs.last_input.quantile(0.9))
    expected = softplus(model.read(features, clipped).logits).sum(1)
    torch.testing.assert_close(
        scored(ReAct(), last_layer(model), outputs, outputs), expected, rtol=1e-4, atol=1e-5
    )


def test_what_cannot_be_read_is_left_out():
    head, known, new = problem()
    with pytest.raises(NotApplicableError, match="a `forward` of its own"):
        last_layer(classifier("logit", f"{__name__}.Squared"))
    with pytest.raises(NotApplicableError, match="do not follow from the head's weights"):
        scored(ReAct(), head, replace(known, logits=known.logits + 1), new)
    with pytest.raises(NotApplicableError, match="12 dimensions leave no residual"):
        scored(ViM(12), head, known, new)
