import torch

from labelwise.model.scaling import Scaling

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
    fitted, loaded = Scaling.fit(PATCHES.mean((1, 2)), PATCHES), torch.nn.Sequential(Scaling(6, 6))
    loaded.load_state_dict(
        {f"0.{key}": value for key, value in fitted.state_dict().items() if "power" not in key}
    )
    expected = (PATCHES - fitted.patch_centre) / fitted.patch_scale
    torch.testing.assert_close(loaded[0].scaled_patches(PATCHES), expected)
