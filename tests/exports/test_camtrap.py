import json

import pytest
from exports.written import said, write

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.label_files.splits import Tables
from labelwise.errors import LabelwiseError

MEDIA = """mediaID,deploymentID,timestamp,filePath,fileName,fileMediatype
m1,d1,2024-03-01T05:10:00+01:00,media/a.jpg,a.jpg,image/jpeg
m2,d1,2024-03-01T05:10:02+01:00,https://example.org/media/5f2c,b.jpg,image/jpeg
m3,d1,2024-03-01T05:10:04+01:00,media/c.jpg,c.jpg,image/jpeg
m4,d2,2024-03-01T05:10:00+01:00,media/d.jpg,d.jpg,image/jpeg
m5,d2,2024-03-02T09:00:00Z,media/e.jpg,e.jpg,image/jpeg
m6,d2,2024-03-03T09:00:00Z,media/f.jpg,f.jpg,image/jpeg
m7,d2,2024-03-04T09:00:00Z,media/g.jpg,g.jpg,image/jpeg
m8,d1,2024-03-01T05:10:03+01:00,media/h.mp4,h.mp4,video/mp4
"""
OBSERVATIONS = """\
observationID,deploymentID,mediaID,eventID,eventStart,eventEnd,observationType,scientificName,classificationMethod
o1,d1,NA,e1,2024-03-01T04:10:00Z,2024-03-01T04:10:04Z,animal,Vulpes vulpes,human
o2,d1,,e1,2024-03-01T04:10:00Z,2024-03-01T04:10:04Z,animal,Meles meles,human
o3,d1,m3,e1,2024-03-01T04:10:04Z,2024-03-01T04:10:04Z,blank,,human
o4,d1,m1,e1,2024-03-01T04:10:00Z,2024-03-01T04:10:00Z,vehicle,,machine
o5,d2,m5,e2,2024-03-02T09:00:00Z,2024-03-02T09:00:00Z,vehicle,,human
o6,d2,m6,e3,2024-03-03T09:00:00Z,2024-03-03T09:00:00Z,unclassified,,
o7,d2,m7,e4,2024-03-04T09:00:00Z,2024-03-04T09:00:00Z,animal,Meles meles,machine
"""
BOTH, UNKNOWN = {"Vulpes vulpes", "Meles meles"}, {"Vulpes vulpes?", "Meles meles?", "vehicle?"}


def package(folder, media=MEDIA, observations=OBSERVATIONS):
    resources = [{"name": name, "path": f"{name}.csv"} for name in ("deployments", "media", "observations")]
    write(folder / "media.csv", media)
    write(folder / "observations.csv", observations)
    return write(folder / "datapackage.json", json.dumps({"profile": "camtrap-dp", "resources": resources}))


@pytest.mark.parametrize("name", ["datapackage.json", "observations.csv", ""])
def test_observations_of_pictures_and_of_events(tmp_path, files, name):
    files(*(f"media/{letter}.jpg" for letter in "abcdefg"))
    package(tmp_path)
    manifest = Tables.read(tmp_path / name).first.manifest
    assert list(said(manifest).values()) == [
        BOTH,
        BOTH,
        set(),
        UNKNOWN,
        {"vehicle"},
        UNKNOWN,
        {"Meles meles"},
    ]
    assert manifest.images.tolist() == [f"media/{letter}.jpg" for letter in "abcdefg"]
    assert manifest.group_names() == [*["event: e1"] * 3, "", "event: e2", "event: e3", "event: e4"]
    assert manifest.measurable().tolist() == [True] * 6 + [False]
    assert len(set(Tables.read(tmp_path / name, group="deploymentID").first.manifest.groups)) == 2


def test_sequences_of_the_earlier_version(tmp_path, read):
    media = "mediaID,sequenceID,filePath\nm1,s1,a.jpg\nm2,s1,b.jpg\nm3,s2,c.jpg\n"
    seen = (
        "observationID,sequenceID,mediaID,observationType,scientificName\no1,s1,,animal,Sus\no2,s2,,blank,\n"
    )
    assert read(package(tmp_path, media, seen)) == {"a.jpg": {"Sus"}, "b.jpg": {"Sus"}, "c.jpg": set()}


def test_people_are_one_label_however_they_are_written(tmp_path, read):
    media = "mediaID,filePath\nm1,a.jpg\nm2,b.jpg\nm3,c.jpg\n"
    seen = (
        "observationID,mediaID,observationType,scientificName\no1,m1,human,\no2,m2,human,{}\no3,m3,blank,\n"
    )
    for species, label in (("Homo sapiens", "Homo sapiens"), ("", "human")):
        found = read(package(tmp_path, media, seen.format(species)))
        assert found == {"a.jpg": {label}, "b.jpg": {label}, "c.jpg": set()}


def test_a_damaged_package(tmp_path):
    with pytest.raises(LabelwiseError, match=r"media\.csv, row 2: timestamp is no time"):
        read_label_file(package(tmp_path, MEDIA.replace("2024-03-01T05:10:00+01:00", "Friday")))
    with pytest.raises(LabelwiseError, match="names no file of observations"):
        read_label_file(write(tmp_path / "datapackage.json", '{"resources": [{"name": "prices"}]}'))
