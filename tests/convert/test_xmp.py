"""Keywords in XMP and IPTC, in both directions, with ExifTool on the other side."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from commands import REPOSITORY, refusal
from exif_tool import exiftool, fields, needs_exiftool
from labelled import pictures, read, where, write, write_tags
from lxml import etree

from labelwise.cli.main import main
from labelwise.convert.xmp_sidecars import write_sidecars
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import BY_MODEL, Manifest

NAMES = ["R&D <new>", "żółw", "猫", 'say "hi", twice', "AC/DC"]
LISTS = ("Subject", "HierarchicalSubject", "TagsList")
SPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/" '
    'xmlns:darktable="http://darktable.sf.net/" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"'
)


def packet(*descriptions):
    inner = "".join(
        f'<rdf:Description rdf:about="" {SPACES}{each}</rdf:Description>' for each in descriptions
    )
    rdf = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{inner}</rdf:RDF>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'


def listing(name, *values, kind="Bag"):
    return (
        f"<{name}><rdf:{kind}>{''.join(f'<rdf:li>{each}</rdf:li>' for each in values)}</rdf:{kind}></{name}>"
    )


SHAPES = {
    "darktable.jpg.xmp": '<?xml version="1.0" encoding="UTF-8"?>\n'
    + packet(
        ' xmp:Rating="3" darktable:history_end="1"><darktable:history><rdf:Seq>'
        '<rdf:li darktable:operation="exposure" darktable:params="gz01eJw="/></rdf:Seq></darktable:history>'
        + listing("dc:subject", "darktable", "format", "jpg", "Damage", "rust")
        + listing("lr:hierarchicalSubject", "darktable|format|jpg", "Damage|rust")
    ),
    "digikam.jpg.xmp": '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
    + packet(' digiKam:PickLabel="2">' + listing("digiKam:TagsList", "Damage/rust", kind="Seq"))
    + '\n   \n<?xpacket end="w"?>',
    "lightroom.xmp": packet(
        ' crs:Exposure2012="+0.35"><!-- kept --><crs:Look><rdf:Description crs:Name="Adobe Color">'
        + listing("dc:subject", "of the look")
        + "</rdf:Description></crs:Look>",
        '><dc:title><rdf:Alt><rdf:li xml:lang="x-default">Brücke</rdf:li></rdf:Alt></dc:title>'
        + listing("dc:subject", "Damage", "rust")
        + listing("lr:hierarchicalSubject", "Damage|rust"),
    ),
    "attribute.XMP": packet(' dc:subject="rust" xmp:Label="Red">'),
    "wide.xmp": packet("><dc:subject>rust</dc:subject>").encode("utf-16"),
}
SHAPED = [f"{name.partition('.')[0]}.jpg" for name in SHAPES]


def everything():
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()
    }


def all_present(images, labels):
    return Manifest.of(".", images, labels, np.ones((len(images), len(labels))))


@needs_exiftool
def test_what_exiftool_embeds_is_read():
    xmp, iptc = ["x.jpg", "x.png", "x.webp", "x.tif", "x.avif"], ["i.jpg", "i.png", "i.tif", "bands.tif"]
    pictures(*xmp, *iptc[:3], "latin.jpg", "lossy.jpg", "windows.jpg", "paths.jpg", "both.jpg")
    tifffile.imwrite("bands.tif", np.zeros((8, 8, 5), ">u2"), planarconfig="contig", photometric="minisblack")
    write({"x.heic": (REPOSITORY / "tests/data/heic/ten-bits.heic").read_bytes()})
    xmp.append("x.heic")
    long = "a very long keyword, " * 4 + "end"
    exiftool(
        [*(f"-XMP:Subject={name}" for name in NAMES), *xmp],
        ["-CodedCharacterSet=UTF8", *(f"-IPTC:Keywords={name}" for name in NAMES), *iptc],
        ["-IPTC:Keywords=café", "latin.jpg"],
        [
            "-m",
            *(f"-{tag}={name}" for tag in ("XMP:Subject", "IPTC:Keywords") for name in ("猫", long)),
            "lossy.jpg",
        ],
        ["-XPKeywords=猫;café", "windows.jpg"],
        [
            "-HierarchicalSubject=Pets|猫",
            "-TagsList=Music/AC/DC",
            "-Subject=AC/DC",
            "-Subject=Pets",
            "paths.jpg",
        ],
        ["-Subject=猫", "-IPTC:Keywords=café", "both.jpg"],
        ["-Subject=żółw", "both.jpg.xmp"],
    )
    assert read(".") == {name: set(NAMES) for name in xmp + iptc} | {
        "latin.jpg": {"café"},
        "lossy.jpg": {"猫", long},
        "windows.jpg": {"猫", "café"},
        "paths.jpg": {"猫", "AC/DC"},
        "both.jpg": {"猫", "café", "żółw"},
    }
    assert set(read_label_file(".").manifest.keyword_paths) == {"Pets|猫", "Music|AC/DC"}


@needs_exiftool
def test_exiftool_reads_a_new_sidecar_and_embeds_it():
    pictures("photos/a.jpg", "photos/b.jpg", "photos/none.jpg")
    exiftool(["-IPTC:Keywords=old", "-HierarchicalSubject=Places|Oslo", "-Artist=Ann", "photos/b.jpg"])
    before = everything()
    write_sidecars(
        Manifest.of("photos", ["a.jpg", "b.jpg", "none.jpg"], NAMES, [[1] * 5, [1, 0, -1, 0, 0], [0] * 5])
    )
    assert everything().items() >= before.items()
    found = fields("-ext", "xmp", "photos")
    assert found.keys() == {"a.jpg.xmp", "b.jpg.xmp"}
    assert found["a.jpg.xmp"] == dict.fromkeys(LISTS, NAMES) | {"XMPToolkit": "labelwise"}
    expected = [{"old", NAMES[0], each} for each in ("Oslo", "Places|Oslo", "Places/Oslo")]
    assert [set(found["b.jpg.xmp"][name]) for name in LISTS] == expected

    [line] = re.findall(r"^exiftool (.*)", (REPOSITORY / "docs/convert.md").read_text(), re.M)
    pictures("photos/c.jpg")  # With keywords of its own, and others in two sidecars that are not rewritten
    exiftool(
        [*(f"-{name}={it}" for name in LISTS for it in ("inside", "both")), "photos/c.jpg"],
        *(
            [*(f"-{name}={it}" for name in LISTS for it in ("both", "side")), f"photos/c{end}"]
            for end in (".xmp", ".jpg.xmp")
        ),
    )
    subprocess.run(["exiftool", *shlex.split(line)], check=True, capture_output=True)
    embedded = fields("photos/a.jpg", "photos/b.jpg", "photos/c.jpg")
    assert [embedded["c.jpg"][name] for name in LISTS] == [["inside", "both", "side"]] * 3
    assert [embedded["a.jpg"][name] for name in LISTS] == [NAMES] * 3
    assert [set(embedded["b.jpg"][name]) for name in LISTS] == expected


@needs_exiftool
def test_a_managers_sidecar_gains_the_labels_and_keeps_all_else():
    pictures(*SHAPED)
    write(SHAPES)
    assert read(".") == {name: {"rust"} for name in SHAPED}
    before = fields(*SHAPES)
    written = write_sidecars(manifest := all_present(SHAPED, ["rust", NAMES[0]]))
    assert (written.created, written.changed, written.added) == (0, 5, 5)
    for name, now in fields(*SHAPES).items():
        assert {key: now[key] for key in now if key not in LISTS} == {
            key: value for key, value in before[name].items() if key not in LISTS
        }
        for key, rust in zip(LISTS, ("rust", "Damage|rust", "Damage/rust"), strict=True):
            old = np.atleast_1d(before[name].get(key, [])).tolist()
            assert now[key] == [*old, *[rust] * (rust not in old), NAMES[0]]
    assert "<!-- kept -->" in Path("lightroom.xmp").read_text()
    assert Path("digikam.jpg.xmp").read_text().count("<?xpacket") == 2
    once = everything()
    assert write_sidecars(manifest).unchanged == 5
    assert everything() == once


def test_a_dry_run_counts_what_the_real_one_does(capsys):
    pictures("a.jpg", "b.jpg", "c.jpg")
    write(
        {
            "b.xmp": packet(' dc:subject="moss">'),
            "t.csv": "image,rust,moss\na.jpg,1,1\nb.jpg,1,0\nc.jpg,0,0\n",
        }
    )
    before = everything()
    assert main(["convert", "t.csv", "--xmp", "--dry-run", "--out", "o.csv"]) == 0
    assert everything() == before
    dry = capsys.readouterr().out
    assert "Would add 3 keywords. Sidecars: 1 new, 1 changed, 0 unchanged." in dry
    assert "keep 1 keyword that the source calls absent" in dry
    assert main(["convert", "t.csv", "--xmp"]) == 0
    assert capsys.readouterr().out == dry.replace("Would add", "Added")
    assert read(".") == {"a.jpg": {"rust", "moss"}, "b.jpg": {"rust", "moss"}, "c.jpg": set()}


def test_what_cannot_be_parsed_is_named_and_left_alone(capsys):
    def with_entity(entity):
        return f"<!DOCTYPE x [{entity}]>" + packet(">" + listing("dc:subject", "&e;"))

    write({"private.text": "private"})
    bad = {
        "cut.xmp": packet(">")[:-20],
        "empty.jpg.xmp": "",
        "html.xmp": "<html/>",
        "inner.xmp": with_entity('<!ENTITY e "private">'),
        "outer.xmp": with_entity(f'<!ENTITY e SYSTEM "{Path("private.text").absolute().as_uri()}">'),
        "typed.xmp": '<!DOCTYPE x SYSTEM "private.text">' + packet(">"),
    }
    images = [f"{name.partition('.')[0]}.jpg" for name in bad]
    pictures(*images, "good.jpg")
    write(
        bad
        | {
            "t.csv": "image,labels\n"
            + "".join(f"{name},rust\n" for name in (*images, "good.jpg", "gone.jpg"))
        }
    )
    before = everything()
    assert main(["convert", "t.csv", "--xmp"]) == 1
    said = capsys.readouterr().err
    assert all(name in said for name in (*bad, "gone.jpg"))
    assert dict(everything().items() - before.items()).keys() == {Path("good.jpg.xmp")}
    assert read(".", -1) == {name: {"rust"} for name in images} | {"good.jpg": set()}
    assert "cut.xmp" in read_label_file(".").remarks.warnings[0]


def test_a_write_that_fails_leaves_the_old_sidecar(monkeypatch):
    pictures("a.jpg", "b.jpg")
    write({"a.xmp": packet(' dc:subject="moss">')})
    before = everything()
    assert "b.jpg.xmp" in write_sidecars(all_present(["b.jpg"], ["bell\a"])).left_alone[0]

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space" in write_sidecars(all_present(["a.jpg"], ["rust"])).left_alone[0]
    assert everything() == before


def test_pictures_of_one_name_do_not_share_new_keywords_unless_one_is_raw():
    pictures("a.jpg", "a.png", "shot.jpg")
    write(dict.fromkeys(["a.xmp", "shot.xmp"], packet(' dc:subject="moss">')) | {"shot.CR2": "raw"})
    write_sidecars(all_present(["a.jpg", "shot.jpg"], ["rust"]))
    assert read(".") == {"a.jpg": {"moss", "rust"}, "a.png": {"moss"}, "shot.jpg": {"moss", "rust"}}
    assert not Path("shot.jpg.xmp").exists()


def test_keywords_that_share_a_leaf_stay_apart_and_go_back_with_their_paths():
    paths = {"a": ["Cats|jaguar"], "b": ["Cars|jaguar", "Places|Oslo"], "c": ["Cats"]}
    pictures(*(f"{folder}/{name}.jpg" for folder in ("old", "new") for name in paths))
    write(
        {f"old/{name}.xmp": packet(">" + listing("lr:hierarchicalSubject", *paths[name])) for name in paths}
    )
    expected = {"a.jpg": {"Cats|jaguar", "Cats"}, "b.jpg": {"Cars|jaguar", "Oslo"}, "c.jpg": {"Cats"}}
    assert read("old") == expected
    assert main(["convert", "old", "--out", "old/t.csv"]) == 0
    assert main(["convert", "old/t.csv", "data.root=new", "--xmp"]) == 0
    assert read("new") == expected
    assert etree.parse("new/b.jpg.xmp").xpath("//*[local-name()='TagsList']//text()[normalize-space()]") == [
        "Cars/jaguar",
        "Places/Oslo",
    ]


@pytest.mark.parametrize("is_rewritten", [False, pytest.param(True, marks=needs_exiftool)])
def test_a_models_keywords_are_read_back_as_a_models(is_rewritten):
    pictures("own.jpg", "agreed.jpg", "new.jpg", "nothing.jpg")
    write(dict.fromkeys(["own.xmp", "agreed.xmp"], packet(' dc:subject="moss">')))
    decisions = {"own": "yes no ask", "agreed": "no yes no", "new": "yes ask ask", "nothing": "no no no"}
    labels = ("rust", "moss", "crack")
    write_tags(
        "tags.csv",
        {f"{name}.jpg": dict(zip(labels, said.split(), strict=True)) for name, said in decisions.items()},
    )
    write({"answers.csv": "image,label,value\nnew.jpg,crack,1\n"})
    assert main(["convert", "tags.csv", "--answers", "answers.csv", "--xmp"]) == 0
    if is_rewritten:
        exiftool(["-Rating=4", "own.xmp", "new.jpg.xmp"])
    manifest = read_label_file(".").manifest
    assert read(".") == {
        "own.jpg": {"rust", "moss"},
        "agreed.jpg": {"moss"},
        "new.jpg": {"rust", "crack"},
        "nothing.jpg": set(),
    }
    assert read(".", -1) == {
        "own.jpg": set(),
        "agreed.jpg": set(),
        "new.jpg": {"moss"},
        "nothing.jpg": set(labels),
    }
    assert where(manifest, manifest.origins == BY_MODEL) == {
        "own.jpg": {"rust", "crack"},
        "agreed.jpg": set(),
        "new.jpg": {"rust", "moss"},
        "nothing.jpg": set(),
    }
    once = everything()
    assert (
        main(["convert", "tags.csv", "--answers", "answers.csv", "--xmp"])
        == main(["convert", ".", "--xmp"])
        == 0
    )
    assert everything() == once

    write_sidecars(
        Manifest.of(".", ["own.jpg", "new.jpg"], labels, [[0, 1, 0], [1, 0, 1]])
    )  # A person has looked.
    manifest = read_label_file(".").manifest
    assert manifest.images[~manifest.measurable()].tolist() == ["own.jpg"]


def with_iptc(name, *keywords, **saving):
    records = b"".join(b"\x1c\x02\x19" + len(each).to_bytes(2) + each for each in keywords)
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(records).to_bytes(4) + records + b"\0"
    pictures(name, **saving)
    jpeg = Path(name).read_bytes()
    write({name: jpeg[:2] + b"\xff\xed" + (len(block) + 2).to_bytes(2) + block + jpeg[2:]})


def test_a_sidecar_that_gains_a_label_gains_the_embedded_keywords_too():
    with_iptc("a.jpg", b"inside")
    write({"a.xmp": packet(' dc:subject="side">')})
    write_sidecars(all_present(["a.jpg"], ["rust"]))
    pictures("a.jpg")
    assert read(".") == {"a.jpg": {"inside", "side", "rust"}}


@pytest.mark.parametrize(("word", "code"), [("мост", "cp1251"), ("łąka", "cp1250"), ("猫", "cp932")])
def test_iptc_in_another_code_page_is_never_garbled(word, code, capsys):
    with_iptc("a.jpg", word.encode(code))
    with_iptc("copy.jpg", word.encode(code), xmp=packet(f' dc:subject="{word}">').encode())
    assert read(".") == {"a.jpg": set(), "copy.jpg": {word}}
    assert read(".", -1)["a.jpg"] == {word}
    write({"t.csv": "image,labels\na.jpg,rust\n"})
    assert main(["convert", "t.csv", "--xmp"]) == 1
    assert "data.encoding" in capsys.readouterr().err
    assert main(["convert", "t.csv", "--xmp", f"data.encoding={code}"]) == 0
    assert read(".")["a.jpg"] == read(".", encoding=code)["a.jpg"] == {word, "rust"}


def test_the_keywords_of_a_raw_file_are_its_jpegs():
    pictures("a.jpg")
    write({"a.NEF": "raw", "a.NEF.xmp": packet(' dc:subject="moss">')})
    assert read(".") == {"a.jpg": {"moss"}}
    write_sidecars(all_present(["a.jpg"], ["rust"]))
    Path("a.NEF.xmp").unlink()
    assert read(".") == {"a.jpg": {"moss", "rust"}}


def test_unknown_labels_are_read_back_as_unknown():
    pictures("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    with_iptc("own.jpg", b"Oslo")
    write({"t.csv": "image,cat,dog\na.jpg,1,1\nb.jpg,?,?\nc.jpg,0,?\nd.jpg,0,0\nown.jpg,?,0\n"})
    assert main(["convert", "t.csv", "--xmp"]) == 0
    assert read(".", -1) == read("t.csv", -1)
    once = everything()
    assert main(["convert", "t.csv", "--xmp"]) == main(["convert", ".", "--xmp"]) == 0
    assert everything() == once
    assert not Path("d.jpg.xmp").exists()


def test_a_stray_keyword_does_not_pass_for_the_labels_of_class_folders(capsys):
    for name in ("oak/a.jpg", "oak/b.jpg", "elm/c.jpg"):
        with_iptc(name, b"royalty free")
    assert "data.labels=folders" in refusal(capsys, "check", ".")
    assert read(".", labels="folders")["elm/c.jpg"] == {"elm"}
    assert read(".", blank="absent")["elm/c.jpg"] == {"royalty free"}
    with_iptc("elm/c.jpg", b"moss")
    assert "data.labels=folders" in read_label_file(".").remarks.warnings[0]


def test_notes_in_text_files_do_not_displace_keywords(capsys):
    for stem, keyword in {"a": b"rust", "b": b"moss", "c": b"rust"}.items():
        with_iptc(f"{stem}.jpg", keyword)
    write({"a.txt": "shelf 1, faded", "b.txt": "shelf 2, torn"})
    assert "data.labels=txt or data.labels=xmp" in refusal(capsys, "check", ".")
    assert read(".", labels="xmp")["b.jpg"] == {"moss"}
    with_iptc("b.jpg", b"rust")
    assert "data.labels=txt or data.labels=xmp" in refusal(capsys, "check", ".")
    write({"a.txt": "rust, faded", "b.txt": "moss, torn"})
    assert "data.labels=xmp" in read_label_file(".").remarks.warnings[0]
