"""Sets of out-of-distribution images, which have no labels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelwise import console
from labelwise.data import cache
from labelwise.data.archives import alone_in, unpack
from labelwise.data.images import image_names, is_hidden, is_image_name, visible_entries
from labelwise.data.layout import folder_setting, not_found
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError, listed

# The 20 classes of Wang et al. 2021.
IMAGENET22K_CLASSES = (
    "n02069412", "n02431122", "n02392434", "n02508213", "n01970164", "n01937909", "n12641413",
    "n12649317", "n12285512", "n11978713", "n07691650", "n07814390", "n12176953", "n12126084",
    "n12132956", "n12147226", "n12356395", "n12782915", "n02139199", "n01959492",
)  # fmt: skip

NOT_IN_IMAGENET21K_P = {"n12285512", "n12176953", "n12126084", "n12132956", "n12147226", "n12356395"}

FOLDER_LAYOUT = """\
    DIR/
      textures/*.jpg   each subfolder is one set, with all the images below it
      sketches/*.png
"""

IMAGENET22K_LAYOUT = """\
    imagenet22k/
      {name}/*.JPEG   a folder for each class,
      {name}.tar      or the tar file that ImageNet hands out
"""


def read_ood_folder(root: Path | str) -> dict[str, Manifest]:
    """One set for each subfolder. Images that lie in `root` itself are a set named after it."""
    root = folder_setting("ood.root", root)
    entries = visible_entries(root) if root.is_dir() else []
    below = {entry.name: list(image_names(entry.path)) for entry in entries if entry.is_dir()}
    sets = {name: Manifest.of(root / name, images) for name, images in below.items() if images}
    if loose := [entry.name for entry in entries if not entry.is_dir() and is_image_name(entry.name)]:
        name = root.resolve().name
        sets[f"{name} (top level)" if name in sets else name] = Manifest.of(root, loose)
    if not sets:
        problem = f"There is no image in {root}." if root.is_dir() else f"There is no folder {root}."
        raise not_found(problem, "Name a folder of OOD images with ood.root=DIR.", FOLDER_LAYOUT)
    if empty := [name for name, images in below.items() if not images]:
        console.warn(f"These folders in {root} hold no image and are left out: {listed(empty)}.")
    return sets


def read_imagenet22k(root: Path | str, classes: Sequence[str] | None = None) -> dict[str, Manifest]:
    """All the classes as one set, `imagenet22k`. A class's tar file is unpacked into the cache."""
    root = folder_setting("ood.root", root)
    chosen = IMAGENET22K_CLASSES if classes is None else [classes] if isinstance(classes, str) else classes
    if not chosen:
        raise LabelwiseError(
            "ood.classes is empty. List the classes, as in ood.classes=[n02069412,n02431122]."
        )
    images = {name: _class_images(root, name) for name in dict.fromkeys(map(str, chosen))}
    if missing := [name for name, found in images.items() if not found]:
        is_21k_p = len(missing) < len(images) and NOT_IN_IMAGENET21K_P.intersection(missing)
        hint = " ImageNet-21K-P lacks six of the 20 classes." if is_21k_p else ""
        raise not_found(
            f"{len(missing)} of the {len(images)} ImageNet-22K classes have no image in {root}: "
            f"{', '.join(missing)}.{hint}",
            "They cannot be fetched automatically: accept the terms at https://image-net.org, then get each "
            f"class, as https://image-net.org/data/winter21_whole/{missing[0]}.tar. Name their folder with "
            "ood.root=DIR, or choose other classes with ood.classes=[...].",
            IMAGENET22K_LAYOUT.format(name=missing[0]),
        )
    return {"imagenet22k": Manifest.of(root, [image for found in images.values() for image in found])}


def _class_images(root: Path, name: str) -> list[str]:
    if (root / name).is_dir() and (found := [f"{name}/{image}" for image in image_names(root / name)]):
        return found
    return _unpacked(archive) if (archive := root / f"{name}.tar").is_file() else []


def _unpacked(archive: Path) -> list[str]:
    """The archive's images, as absolute paths in the cache. If one is lost or changed, all are renewed."""
    key = cache.key_of(cache.files_identity([archive]))
    folder = (cache.cache_root() / "extracted" / key).absolute()
    with alone_in(folder):
        if stored := cache.read("extracted", key):
            paths = [f"{folder}/{name}" for name in stored["names"].tolist()]
            with suppress(OSError):
                if cache.files_identity(paths) == stored["identity"]:
                    return paths
        names = sorted(set(unpack(archive, folder, overwrite=True, only=_is_visible_image)))
        paths = [f"{folder}/{name}" for name in names]
        identity = cache.files_identity(paths)
        cache.write("extracted", key, {"names": np.array(names, str), "identity": np.array(identity)})
        return paths


def _is_visible_image(name: str) -> bool:
    return is_image_name(name) and not any(map(is_hidden, name.split("/")))
