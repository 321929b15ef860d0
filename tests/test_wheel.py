import os
import subprocess
import sys

from commands import REPOSITORY, SMALL_DEMO


def test_an_installed_wheel_trains_the_demo_from_any_folder(tmp_path):
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, REPOSITORY]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = subprocess.check_output(
        [sys.executable, "-c", "import labelwise; print(labelwise.__file__)"], **elsewhere
    )
    assert where.decode().startswith(str(site))

    small = ["data.train_images=40", "data.val_images=20", "ood.images=10", "trainer.max_epochs=1"]
    subprocess.run([sys.executable, "-m", "labelwise", "train", *SMALL_DEMO, *small], check=True, **elsewhere)
    assert len(list(tmp_path.glob("outputs/digits-*/model.safetensors"))) == 1
    assert list(site.glob("labelwise/report/**/*.html*"))
