import torch

from labelwise.model.scaling import Scaling
from labelwise.runs.migrations.weights import with_scalers

PATCHES = 3 + 5 * torch.randn(8, 2, 2, 6, generator=torch.Generator().manual_seed(0))


def test_fitted_patches_have_one_length_and_the_centre_itself_stays_finite():
    scaling = Scaling.fit(PATCHES.mean((1, 2)), PATCHES)
    torch.testing.assert_close(scaling.scaled_patches(PATCHES).norm(dim=-1), torch.ones(8, 2, 2))
    flat = Scaling.fit(torch.zeros(8, 6), torch.zeros_like(PATCHES))
    assert not flat.scaled_patches(torch.zeros_like(PATCHES)).any()


def test_it_changes_neither_patches_nor_their_gradients_until_it_is_fitted():
    patches = torch.cat([PATCHES, torch.zeros_like(PATCHES)]).requires_grad_()
    scaled = Scaling(6, 6).scaled_patches(patches)
    torch.testing.assert_close(scaled, patches)
    torch.testing.assert_close(torch.autograd.grad(scaled.sum(), patches)[0], torch.ones_like(patches))


def test_a_model_that_was_saved_with_no_power_keeps_its_patches_lengths():
    centre, scale = torch.rand(2, 6) + 1
    stored = {"centre": centre, "scale": scale, "patch_centre": centre, "patch_scale": scale}
    loaded = torch.nn.ModuleDict({"scaling": Scaling(6, 6)})
    loaded.load_state_dict(with_scalers({f"scaling.{name}": value for name, value in stored.items()}))
    torch.testing.assert_close(loaded.scaling.scaled_patches(PATCHES), (PATCHES - centre) / scale)
