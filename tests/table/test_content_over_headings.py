"""Tables whose headings mislead, or say too little, and whose cells settle it."""

import json
import re

import pytest
from exports.written import said

from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table.label_table import read_label_table
from labelwise.errors import LabelwiseError

FOUND = {"a.jpg": {"rust", "loose bolt"}, "b.jpg": {"moss"}, "c.jpg": {"rust"}}
BOXES = [(image, name) for image, names in FOUND.items() for name in sorted(names)] * 2


def warnings(table):
    return " ".join(table.remarks.warnings)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("x,y,width,height", "{0},1{0},20,3{0}"),
        ("X,Y,W,H,occluded", "0.{0}5,0.2{0},0.1,0.3,{1}"),
        ("x,y", "{0},{0}2"),
        ("x1,y1,x2,y2,truncated,difficult", "{0},1{0},2{0},3{0},{1},0"),
        ("left,top,right,bottom,annotator", "{0},1{0},2{0},3{0},Al"),
        ("bbox_x,bbox_y,bbox_width,bbox_height", "{0},1{0},2{0},3{0}"),
        ("bbox,iscrowd", '"[{0}, 4, 20, 9]",{1}'),
        ("x_center,y_center,radius,site", "{0}.5,1{0},2{0},north"),
    ],
)
def test_the_corner_of_a_box_is_no_label(read, headings, cells):
    rows = "".join(f"{image},{cells.format(n, n % 2)},{name}\n" for n, (image, name) in enumerate(BOXES))
    table = read(f"image,{headings},defect\n{rows}")
    assert (said(table.manifest), warnings(table)) == (FOUND, "")


def test_y_holds_the_labels_where_nothing_else_could_and_stops_the_reading_where_words_could(read):
    assert read("image,y\na.jpg,2\nb.jpg,0\n").manifest.labels == ("0", "2")
    assert read("image,x1,x2,y\na.jpg,5,7,2\nb.jpg,8,9,0\n").manifest.labels == ("0", "2")
    text = "image,y,defect\n" + "".join(f"{n}.jpg,{n % 3 + 2},{name}\n" for n, (_, name) in enumerate(BOXES))
    with pytest.raises(LabelwiseError, match=r"in y, by its heading, or in defect.*data\.labels=defect"):
        read(text)
    assert read(text, labels="defect").manifest.labels == ("loose bolt", "moss", "rust")


@pytest.mark.parametrize(
    "text",
    [
        'SourceFile,FileName,Label,Flash,Subject,Keywords\n./a.jpg,a.jpg,Red,True,rust,"loose bolt, rust"\n'
        "./b.jpg,b.jpg,,False,moss,\n./c.jpg,c.jpg,Green,True,,rust\n",
        "SourceFile,XMP-dc:Subject,IPTC:Keywords,XPKeywords\n"
        "a.jpg,,,rust;loose bolt\nb.jpg,moss,,\nc.jpg,,rust,\n",
        'SourceFile,Subject\na.jpg,"rust, loose bolt"\nb.jpg,moss\nc.jpg,rust\n',
        'SourceFile,Subject,HierarchicalSubject,TagsList\na.jpg,"Steel, rust",Steel|rust,Steel/loose bolt\n'
        "b.jpg,moss,,\nc.jpg,,,Steel/rust\n",
        'file,Subject,Keywords\na.jpg,"rust, loose bolt",rust\nb.jpg,,moss\nc.jpg,rust,\n',
        "file,tags,keywords\na.jpg,rust,rust;loose bolt\nb.jpg,moss,moss\nc.jpg,,rust\n",
        "file,primary_label,secondary_labels\na.jpg,rust,['loose bolt']\nb.jpg,moss,[]\nc.jpg,rust,[]\n",
        "file,species,species2\na.jpg,loose bolt,rust\nb.jpg,moss,\nc.jpg,rust,\n",
    ],
)
def test_all_the_fields_of_keywords_are_read(read, text):
    table = read(text)
    assert (said(table.manifest), warnings(table)) == (FOUND, "")


@pytest.mark.parametrize("other", ["predicted_label", "old labels", "keywords"])
def test_a_column_that_only_shares_the_names_is_named_and_left_out(read, other):
    table = read(f"image,labels,{other}\na.jpg,cat,dog\nb.jpg,dog,dog\n")
    assert said(table.manifest) == {"a.jpg": {"cat"}, "b.jpg": {"dog"}}
    assert f"not from {other}" in warnings(table)


PATHS = [["Damage|Steel|rust", "Damage|Steel|loose bolt"], ["Growth|moss"], ["Damage|Steel|rust"]]


@pytest.mark.parametrize(
    ("heading", "level", "join"),
    [
        ("keywords", "|", ", ".join),
        ("labels", "|", ";".join),
        ("tags", "|", str),
        ("Hierarchical Subject", "|", "\n".join),
        ("category", " > ", ", ".join),
        ("labels", ">", "|".join),
        ("tags", "/", "; ".join),
    ],
)
def test_each_leaf_is_a_label_and_keeps_its_path(read, heading, level, join):
    cells = (join([path.replace("|", level) for path in paths]) for paths in PATHS)
    rows = "".join(f'{image},"{cell}"\n' for image, cell in zip(FOUND, cells, strict=True))
    table = read(f"image,{heading}\n{rows}")
    assert (said(table.manifest), warnings(table)) == (FOUND, "")
    assert set(table.manifest.keyword_paths) == {*PATHS[0], *PATHS[1]}


def test_namesakes_stay_apart_and_a_keyword_holds_for_those_below_it(read):
    cells = ["Cats|jaguar, Cats|lynx", "Cars|jaguar, red", "Cats", "Cats|lion, Cars|van"]
    table = read("image,keywords\n" + "".join(f'{n}.jpg,"{cell}"\n' for n, cell in enumerate(cells)))
    expected = [{"Cats", "Cats|jaguar", "lynx"}, {"Cars|jaguar", "red"}, {"Cats"}, {"Cats", "lion", "van"}]
    assert list(said(table.manifest).values()) == expected


@pytest.mark.parametrize(
    ("heading", "cells", "labels"),
    [
        (
            "labels",
            ["cat|tench, Tinca tinca|dog", "cat", "tench, Tinca tinca"],
            {"cat", "dog", "tench, Tinca tinca"},
        ),
        ("keywords", ["cat|dog", "cat|elk", "dog|elk", "cat"], {"cat", "dog", "elk"}),
        ("labels", ["pet|cat", "pet|dog", "wild|elk"], {"pet", "wild", "cat", "dog", "elk"}),
        ("tags", ["black/white;cat", "cat;N/A", "dog"], {"black/white", "cat", "N/A", "dog"}),
        ("labels", ["age < 5;cat", "age <= 9"], {"age < 5", "age <= 9", "cat"}),
        ("labels", ["size > 5;cat", "size > 9"], {"size > 5", "size > 9", "cat"}),
    ],
)
def test_lists_that_only_look_like_paths(read, heading, cells, labels):
    manifest = read(f"image,{heading}\n" + "".join(f'{n}.jpg,"{c}"\n' for n, c in enumerate(cells))).manifest
    assert (set(manifest.labels), manifest.keyword_paths) == (labels, ())


def graded(no, low, high, unsure="?"):
    rows = [
        (low, no, "1"),
        (no, high, "0"),
        (high, low, "0"),
        (no, no, "1"),
        (unsure, high, "1"),
        (low, no, "0"),
    ]
    return "image,rust,crack,moss,side\n" + "".join(
        f"{n}.jpg,{','.join(row)},left\n" for n, row in enumerate(rows)
    )


@pytest.mark.parametrize(
    "grades",
    [
        ("absent", "typical", "atypical"),
        ("Absent", "blue areas", "hairpin", "not assessed"),
        ("none", "mild", "severe", "ungradable"),
        ("no", "slight", "heavy"),
        ("-", "+", "+++"),
        ("0", "I", "III"),
        ("0", "2", "3"),
    ],
)
def test_a_graded_column_is_present_at_any_grade(read, grades):
    table = read(graded(*grades))
    assert table.manifest.labels == ("rust", "crack", "moss")
    assert table.manifest.targets[:, :2].T.tolist() == [[1, 0, 1, 0, -1, 1], [0, 1, 1, 0, 1, 0]]
    assert ("grades or counts" in warnings(table)) == (grades[1] == "2")


def test_grades_in_a_further_table_and_in_a_row_for_each_label(read, write):
    val = write("image,rust,crack,moss\nv.jpg,hairpin,absent,1\nw.jpg,dotted,typical,0\n", "val.csv")
    like = read(graded("absent", "typical", "hairpin"))
    assert read_label_table(val, like=like).manifest.targets.tolist() == [[1, 0, 1], [1, 1, 0]]
    table = read(
        "image,sign,grade\na.jpg,rust,mild\na.jpg,moss,absent\nb.jpg,rust,absent\nb.jpg,moss,severe\n"
    )
    assert said(table.manifest) == {"a.jpg": {"rust"}, "b.jpg": {"moss"}}


def test_what_is_no_grade(read):
    with pytest.raises(LabelwiseError, match=r"row 6: rust is 'absent\?'"):
        read(graded("absent", "typical", "atypical", "absent?"))
    with pytest.raises(LabelwiseError, match="row 14: label is 'l'"):
        read("image,label\n" + "".join(f"{n}.jpg,{cell}\n" for n, cell in enumerate("010101010101l")))
    assert read("image,severity\na.jpg,none\nb.jpg,mild\n").manifest.labels == ("mild", "none")
    assert read("image,cat,dog,cure\na.jpg,1,0,none\nb.jpg,0,1,pills\nc.jpg,1,1,rest\n").manifest.labels == (
        "cat",
        "dog",
    )
    for slip in ("absnet", "see notes", "**absent**"):
        rows = "".join(
            f"{n}.jpg,{cell},absent\n" for n, cell in enumerate(["present", "absent", "absent", slip])
        )
        with pytest.raises(LabelwiseError, match=re.escape(f"row 5: rust is {slip!r}")):
            read(f"image,rust,moss\n{rows}")


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog,fox\na.jpg,1,0,0.7\nb.jpg,0,1,0.2\nc.jpg,1,1,0.4\n",
        "image,fox,cat\na.jpg,0.7,1\nb.jpg,0,0\nc.jpg,0.25,1\nd.jpg,1,0\n",
        "image;cat;fox\na.jpg;1;0,7\nb.jpg;0;0,2\n",
        "image,cat,fox\na.jpg,1,70%\nb.jpg,0,0%\nc.jpg,0,100%\n",
        "image,label\na.jpg,0.7\nb.jpg,0.2\n",
        "image,labels\na.jpg,cat:0.7|fox:0.2\nb.jpg,cat:0.9\n",
        "image,label,value\na.jpg,fox,0.7\nb.jpg,cat,0.2\nc.jpg,cat,0.1\n",
    ],
)
def test_soft_labels_are_refused(read, text):
    with pytest.raises(LabelwiseError, match=r"row 2: .*soft labels are not read.*data\.ignore="):
        read(text)


@pytest.mark.parametrize("heading", ["weight", "confidence", "cloud_fraction", "cat_prob"])
def test_a_share_that_is_called_something_else_is_no_soft_label(read, heading):
    assert read(f"image,cat,{heading}\na.jpg,1,0.7\nb.jpg,0,0.2\n").manifest.labels == ("cat",)


def test_a_soft_column_can_be_left_out(read):
    text = "image,cat,fox\na.jpg,1,0.7\nb.jpg,0,0.2\n"
    for options in ({"ignore": "fox"}, {"labels": "cat"}, {"earlier_rules": True}):
        assert read(text, **options).manifest.labels == ("cat",)


@pytest.mark.parametrize(
    "address",
    [
        "https://cdn.example.org/s/{}.jpg?v=123",
        "//cdn.example.org/{}.jpg?width=400&crop=a.png",
        "https://example.org/photos/{}?w=400",
        "{}.jpg?raw=true",
    ],
)
@pytest.mark.parametrize("header", ["sku,url,tags\n", "sku,Image Src,tags\n"])
def test_an_address_that_goes_on_after_the_name(write, pictures, header, address):
    pictures("all/old barn.jpg", "all/b.jpg")
    rows = f"s1,{address.format('old%20barn')},cat\ns2,{address.format('b')},dog\n"
    table = read_label_table(write(header + rows))
    assert said(table.manifest) == {"all/old barn.jpg": {"cat"}, "all/b.jpg": {"dog"}}


def test_a_query_that_is_the_name_stays_and_so_does_an_id_that_names_the_files(read, write, pictures):
    rows = "".join(f"{n},https://example.org/get.jpg?id={n},cat\n" for n in range(7, 10))
    assert len(read(f"id,url,tags\n{rows}", image="url").manifest) == 3
    pictures("7.jpg", "8.jpg", "9.jpg")
    assert read_label_table(write(f"id,url,tags\n{rows}")).manifest.images.tolist() == [
        "7.jpg",
        "8.jpg",
        "9.jpg",
    ]


def test_names_under_a_weak_heading_beside_one_column_of_flags(read):
    def table(flag, images):
        rows = (
            f"{n % images}.jpg,{('fox', 'elk', 'hare')[n % 3]},{n // 5},{n % 3 * 2},{n % 4 * 2}\n"
            for n in range(10)
        )
        return f"image,species,{flag},adults,young\n{''.join(rows)}"

    with pytest.raises(LabelwiseError, match=r"both in species and .*night.*data\.labels=species"):
        read(table("night", 10))
    assert read(table("night", 5)).manifest.labels == ("elk", "fox", "hare")
    assert read(table("target", 10)).manifest.labels == ("target",)


@pytest.mark.parametrize(
    ("heading", "cell", "warned"),
    [("label", "box{n}", True), ("y", "{n}.5", True), ("class_id", "{k}", False)],
)
def test_a_heading_gives_way_where_its_cells_name_no_labels(read, heading, cell, warned):
    cells = (cell.format(n=n, k=len(name) + (name == "moss")) for n, (_, name) in enumerate(BOXES * 2))
    rows = "".join(f"{image},{own},{name}\n" for (image, name), own in zip(BOXES * 2, cells, strict=True))
    table = read(f"image,{heading},defect\n{rows}")
    assert (said(table.manifest), f"not from {heading}" in warnings(table)) == (FOUND, warned)


def test_a_colour_is_no_label_beside_keywords_in_either_table(read, write):
    rows = "".join(
        f'{n}.jpg,{("Red", "Green", "")[n % 3]},"{("cat", "cat, dog")[n % 2]}"\n' for n in range(9)
    )
    like = read(f"File,Label,Keywords\n{rows}")
    val = read_label_table(write("File,Label,Keywords\nv.jpg,Red,dog\n", "val.csv"), like=like)
    assert (like.manifest.labels, val.manifest.labels) == (("cat", "dog"), ("dog",))


def test_a_small_further_table_has_the_paths_of_the_first(read, write):
    like = read(
        'image,tags\na.jpg,"Cats|jaguar, Cats|lynx"\nb.jpg,Cars|jaguar\nc.jpg,"Cats|lion, Cars|van"\n'
    )
    val = read_label_table(write("image,tags\nv.jpg,Cats|jaguar\n", "val.csv"), like=like)
    assert said(val.in_labels(like.manifest.labels)) == {"v.jpg": {"Cats|jaguar"}}


def test_several_columns_together_show_that_unusual_words_are_grades(read):
    table = read("image,riss,rost\na.jpg,nein,leicht\nb.jpg,stark,nein\nc.jpg,leicht,stark\n")
    assert table.manifest.targets.tolist() == [[0, 1], [1, 0], [1, 1]]
    assert "leicht, stark make present" in warnings(table)
    assert read("image,rust,moss\na.jpg,mild,\nb.jpg,,severe\n").manifest.targets.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(LabelwiseError, match="cannot tell which of defect1, defect2"):
        read("image,defect1,defect2\na.jpg,rust,none\nb.jpg,none,moss\n")
    with pytest.raises(LabelwiseError, match="cannot tell which of cat, dog"):
        read("image,cat,dog\na.jpg,0,O\nb.jpg,l,1\nc.jpg,O,0\nd.jpg,1,l\n")


def column(heading, cells):
    return f"image,{heading}\n" + "".join(f'{n}.jpg,"{cell}"\n' for n, cell in enumerate(cells))


@pytest.mark.parametrize("heading", ["labels", "tags"])
@pytest.mark.parametrize(
    "cells",
    [
        ["Roe, Ann|party", "Roe, Bob|picnic", "lake|pier|swan", "goat"],
        ["party|Roe, Ann", "party|Roe, Bob", "lake|pier"],
        ["Perth, Scotland|bridge", "Perth, Australia|gull", "lake|pier", "lake|swan"],
        ["Roe, Ann|party", "Roe, Bob|picnic", "Doe, Ann|party", "Doe, Bob|picnic"],
        ["York, York|wall", "lake|pier", "lake|swan"],
        ["Lyon, France|bridge", "France|wine", "lake|pier", "lake|swan"],
    ],
)
def test_a_comma_in_a_name_makes_no_paths_of_a_list(read, heading, cells):
    assert list(said(read(column(heading, cells)).manifest).values()) == [{*it.split("|")} for it in cells]


@pytest.mark.parametrize(
    ("heading", "cells", "leaves"),
    [
        ("keywords", ["day|owl", "day|elk", "night|bat|moth"], {"owl", "elk", "moth"}),
        ("labels", ["wild|owl, wet", "wild|elk, dry", "wild|owl", "wild|elk"], {"owl", "elk", "wet", "dry"}),
    ],
)
def test_pipes_that_fit_both_readings_stop_it(read, write, heading, cells, leaves):
    with pytest.raises(LabelwiseError, match=r"data\.separator=pipe .* data\.separator=comma"):
        read(text := column(heading, cells))
    assert set(read(text, separator="comma").manifest.labels) == leaves
    assert set(read(text, separator="pipe").manifest.labels) == set("|".join(cells).split("|"))


def test_a_guess_at_paths_is_told_and_a_further_table_makes_none(read, write):
    table = read(text := column("keywords", ["Wild|owl", "Wild|elk"]))
    assert (table.manifest.labels, "data.separator=pipe" in warnings(table)) == (("elk", "owl"), True)
    like = read(column("keywords", ["Wild|owl", "elk|Wild", "owl|elk", "Wild"]))
    assert read_label_table(write(text, "val.csv"), like=like).manifest.labels == ("elk", "owl", "Wild")


@pytest.mark.parametrize(
    "cells",
    [
        ["Wild > Birds > owl, Trips > 2021 Oslo", "Wild > elk"],
        ["Wild/Birds/owl, Trips/2021 Oslo", "Wild/elk"],
        ["Wild|Birds|owl, Trips|2021 Oslo", "Wild|elk"],
        ["Wild > Birds > owl|Trips > 2021 Oslo", "Wild > elk"],
        ["owl < Birds < Wild, 2021 Oslo < Trips", "elk < Wild"],
    ],
)
def test_a_leaf_may_be_a_year_and_may_come_first(read, cells):
    manifest = read(column("keywords", cells)).manifest
    assert list(said(manifest).values()) == [{"owl", "2021 Oslo"}, {"elk"}]
    assert set(manifest.keyword_paths) == {"Wild|Birds|owl", "Trips|2021 Oslo", "Wild|elk"}


def test_pipes_between_paths(read):
    cells = ["Wild > owl|Sky > grey", "Wild > owl|Sky > blue"]
    assert read(column("keywords", cells)).manifest.labels == ("blue", "grey", "owl")
    cells = ["Wild|owl, Sky|grey", "Sky|grey", "Wild|owl"]
    assert read(column("tags", cells)).manifest.labels == ("grey", "owl")


def with_grade(word, scale="mild"):
    return f"image,rot,mould\na.jpg,absent,absent\nb.jpg,{scale},severe\nc.jpg,{word},absent\n"


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (-1, ["skipped", "Poor quality", "obscured", "no image", "no data", "not done", "indeterminate"]),
        (0, ["healthy", "no rot", "No findings", "0 - none"]),
        (1, ["mild to moderate", "2 - severe", "patchy"]),
    ],
)
def test_what_else_stands_among_grades(read, target, words):
    for table in map(read, map(with_grade, words)):
        assert (table.manifest.targets[:, 0].tolist(), warnings(table)) == ([0, 1, target], "")


def test_a_word_that_is_no_grade_is_not_taken_for_an_answer(read):
    for word, scale in (("clear", "mild"), ("flooded", "++"), ("no torch", "spotty")):
        with pytest.raises(LabelwiseError, match=f"row 4: rot is graded, and '{word}' may mean"):
            read(with_grade(word, scale))
    with pytest.raises(LabelwiseError, match="row 4: rot is graded"):
        read("image,cat,rot\na.jpg,1,none\nb.jpg,0,mild\nc.jpg,1,flooded\nd.jpg,0,severe\n")
    assert "spotty, streaky make present" in warnings(read(with_grade("streaky", "spotty")))
    only_no = read("image,rot,mould\na.jpg,no decay,none\nb.jpg,mild,severe\n")
    assert only_no.manifest.targets.tolist() == [[0, 0], [1, 1]]


def test_words_under_an_ids_heading_name_the_boxes(read):
    def boxes(headings, cells, rows=BOXES):
        lines = (f"{at},{n},1{n},{cells.format(name, n % 2, n)}\n" for n, (at, name) in enumerate(rows))
        return read(f"image,x,y,{headings}\n{''.join(lines)}")

    assert said(boxes("lesion,difficult", "{0},{1}").manifest) == FOUND
    assert said(boxes("item,shelf", "{0},top").manifest) == FOUND
    assert said(boxes("lesion,defect", "L{2},{0}").manifest) == FOUND
    with pytest.raises(LabelwiseError, match="cannot tell which of organ, lesion"):
        boxes("lesion,organ", "{0},skin", BOXES[1:4])


@pytest.mark.parametrize("group", ["", "XMP:"])
def test_exiftools_json(write, group):
    fields = [
        {"Subject": ["rust", "Steel"], "HierarchicalSubject": "Steel|rust", "Keywords": "loose bolt"},
        {"Subject": "moss", "Label": "Red"},
        {"Keywords": ["rust"]},
        {},
    ]
    dump = [
        {"SourceFile": f"./{name}", **{group + key: it for key, it in {"FileName": name, **own}.items()}}
        for name, own in zip([*FOUND, "d.jpg"], fields, strict=True)
    ]
    table = read_label_file(write(json.dumps(dump), "dump.json"), find_images=False)
    assert (said(table.manifest), warnings(table)) == (FOUND | {"d.jpg": set()}, "")
