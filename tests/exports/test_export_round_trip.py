"""A random manifest, written in each format, reads back as it was."""

from dataclasses import replace

import pytest
from exports import written
from exports.written import said
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import Manifest

LABELS = ["cat", "hot dog", "a,b", "żółw", "猫", "<&>", 'say "hi"', "it's", "no", "7", "weight", "null"]
IMAGES = ["a.jpg", "b c.PNG", "x/a.jpg", "50%.jpg", "é+&=.webp", "x/y/0.1.jpeg", "#1.png", "007.tif"]


@st.composite
def manifests(draw, cells=(0, 1), labels=LABELS):
    labels = draw(st.lists(st.sampled_from(labels), min_size=1, max_size=5, unique=True))
    images = draw(st.lists(st.sampled_from(IMAGES), min_size=1, unique=True))
    return Manifest.of("/", images, labels, [[draw(st.sampled_from(cells)) for _ in labels] for _ in images])


@pytest.mark.parametrize(
    "write",
    [
        written.label_studio_json,
        written.label_studio_min,
        written.label_studio_csv,
        written.cvat,
        written.metadata_lists,
        written.metadata_objects,
        written.coco,
        written.yolo,
    ],
)
@settings(max_examples=25)
@given(manifest=manifests())
def test_a_manifest_reads_back(tmp_path_factory, write, manifest):
    read = read_label_file(write(tmp_path_factory.mktemp("export"), manifest), find_images=False).manifest
    if write is written.yolo:
        manifest = replace(manifest, images="images/" + manifest.images)
    assert said(read) == said(manifest)
    if write in (written.cvat, written.coco, written.yolo):  # These list their labels
        assert read.labels == manifest.labels


@settings(max_examples=25)
@given(manifest=manifests(cells=(0, 1, -1), labels=LABELS[:8]))
def test_one_key_a_label_reads_back_with_its_unknown_cells(tmp_path_factory, manifest):
    values = {1: True, 0: False, -1: "?"}
    records = [
        {"file_name": image, **dict(zip(manifest.labels, map(values.get, row), strict=True))}
        for image, row in zip(manifest.images.tolist(), manifest.targets.tolist(), strict=True)
    ]
    path = written.write_lines(tmp_path_factory.mktemp("export") / "metadata.jsonl", records)
    assert said(read_label_file(path, find_images=False).manifest) == said(manifest)
