"""`recipe.size=auto`: a larger square for images that have the pixels to fill it."""

from statistics import median

from labelwise.config import Recipe
from labelwise.data.images import Decoding, open_image
from labelwise.data.manifest import Manifest

# Patches of 14 and of 16 pixels tile both.
SIZES = (224, 336)


def suited_size(images: Manifest, decoding: Decoding) -> int:
    """The size nearest to the longer side of the median image. All the images are readable."""
    sample = images.surveyed()
    side = median([max(open_image(path, max(SIZES), decoding).size) for path in sample.paths()] or [0])
    return min(SIZES, key=lambda size: abs(size - side))


def with_size_for(recipe: Recipe, images: Manifest, decoding: Decoding) -> Recipe:
    if recipe.size != "auto":
        return recipe
    return Recipe.parse(recipe.plain() | {"size": suited_size(images, decoding)})  # It checks `resize`.
