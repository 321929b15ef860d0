"""Tables in the shapes that published data sets have, with rows made up."""

import pandas as pd
import pytest

from labelwise.data.table.label_table import read_label_table
from labelwise.data.table.schema import ColumnPerLabel, NameLists, RowPerLabel
from labelwise.errors import LabelwiseError


def said(table):
    """Image → its labels, with `?` before those that are unknown."""
    manifest = table.manifest
    return {
        image: [
            {1: label, -1: f"?{label}"}[cell]
            for label, cell in zip(manifest.labels, row, strict=True)
            if cell
        ]
        for image, row in zip(manifest.images.tolist(), manifest.targets.tolist(), strict=True)
    }


PETS = {"a1.jpg": ["cat", "hot dog"], "a2.jpg": ["cat"], "a3.jpg": []}


@pytest.mark.parametrize(
    "text",
    [
        "image,labels\na1.jpg,cat|hot dog\na2.jpg,cat\na3.jpg,\n",
        "image,labels\na1.jpg,cat,hot dog\na2.jpg,cat\na3.jpg\n",
        "image;labels\na1.jpg;cat, hot dog\na2.jpg;Cat\na3.jpg;\n",
        "a1.jpg,cat;hot dog\na2.jpg,cat;\na3.jpg,\n",
        "a1.jpg,cat,hot dog\na2.jpg,cat\na3.jpg\n",
        "a1.jpg cat|hot dog\na2.jpg cat\na3.jpg\n",
        "a1.jpg cat,hot dog\na2.jpg cat\na3.jpg\n",
        "image labels\na1.jpg cat, hot dog\na2.jpg cat\na3.jpg\n",
        "image,labels\na1.jpg,\"['cat', 'hot dog']\"\na2.jpg,\"('cat',)\"\na3.jpg,nan\n",
        'image,labels\na1.jpg,["cat", "hot dog"]\na2.jpg,["cat"]\na3.jpg,[]\n',
        "image,labels\na1.jpg,['cat' 'hot dog']\na2.jpg,[np.str_('cat')]\na3.jpg,[]\n",
        'image,labels\na1.jpg,"cat\nhot dog"\na2.jpg,cat\na3.jpg,\n',
        "image,tag1,tag2\na1.jpg,cat,hot dog\na2.jpg,cat,\na3.jpg,,\n",
        "image,label\na1.jpg,cat\na2.jpg,cat\na1.jpg,hot dog\na3.jpg,\n",
        "image,label,present\na1.jpg,cat,1\na1.jpg,hot dog,1\na2.jpg,cat,1\na3.jpg,,\n",
        "image,cat,hot dog\na1.jpg,x,X\na2.jpg,x\na3.jpg,,\n",
        "image;cat;hot dog\na1.jpg;1,0;1,0\na2.jpg;1,0;0,0\na3.jpg;0,0;0,0\n",
        "image;cat;hot dog\na1.jpg;WAHR;WAHR\na2.jpg;WAHR;FALSCH\na3.jpg;FALSCH;FALSCH\n",
        ",image,cat,hot dog\n0,a1.jpg,True,yes\n1,a2.jpg,True,no\n2,a3.jpg,False,no\n",
        '"image","cat","hot dog"\n"1","a1.jpg",1,1\n"2","a2.jpg",1,0\n"3","a3.jpg",0,0\n',
        '"cat" "hot dog"\n"a1.jpg" +1 +1\n"a2.jpg" +1 -1\n"a3.jpg" -1 -1\n',
        "Pets\nExported,2024-05-01\n\nimage,cat,hot dog\n"
        "a1.jpg,1,1\n\na2.jpg,1,0\na3.jpg,0,0\nTotal,2,1\n,,\n",
        "# image,cat,hot dog\na1.jpg,1,1\n# checked\na2.jpg,1,0\na3.jpg,0,0\n",
        "image,cat,hot dog\na1.jpg,1,1\nimage,cat,hot dog\na2.jpg,1,0\na3.jpg,0,0\na1.jpg,1,1\n",
        "cat,age,sex,hot dog,width,file,notes\n"
        "1,31,0,1,640,a1.jpg,\n1,52,1,0,640,a2.jpg,ok\n0,8,1,0,480,a3.jpg,\n",
        "| image | cat | hot dog |\n| a1.jpg | 1 | 1 |\n| a2.jpg | 1 | 0 |\n| a3.jpg | 0 | 0 |\n",
    ],
)
def test_one_table_written_many_ways(read, text):
    assert said(read(text)) == PETS


CHEXPERT = """
    Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema,Fracture
    train/patient01/study1/view1.jpg,Female,68,Frontal,AP,1.0,,0.0
    train/patient02/study1/view1.jpg,Male,87,Lateral,,,-1.0,1.0
    train/patient02/study2/view1.jpg,Male,83,Frontal,PA,,1.0,
"""


@pytest.mark.parametrize(
    ("options", "targets"),
    [
        ({}, [[1, -1, 0], [-1, -1, 1], [-1, 1, -1]]),
        ({"blank": "absent"}, [[1, 0, 0], [0, -1, 1], [0, 1, 0]]),
        ({"blank": "absent", "uncertain": "present"}, [[1, 0, 0], [0, 1, 1], [0, 1, 0]]),
    ],
)
def test_blanks_and_minus_one_beside_zero(read, options, targets):
    manifest = read(CHEXPERT, **options).manifest
    assert manifest.labels == ("No Finding", "Edema", "Fracture")
    assert manifest.targets.tolist() == targets


def test_findings_among_other_facts(read):
    table = read("""
        Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Gender,OriginalImage[Width,Height],
        01_000.png,Mass|Effusion,0,1,58,M,2682,2749,
        01_001.png,No Finding,1,1,58,M,2894,2729,
        02_000.png,Mass,0,2,81,F,2500,2048,
    """)
    assert said(table) == {
        "01_000.png": ["Effusion", "Mass"],
        "01_001.png": ["No Finding"],
        "02_000.png": ["Mass"],
    }


def test_a_count_and_a_short_header_over_plus_minus_one(read):
    table = read("2\n5_o_Clock_Shadow Bald Male \n01.jpg -1  1  1\n02.jpg  1 -1 -1\n")
    assert said(table) == {"01.jpg": ["Bald", "Male"], "02.jpg": ["5_o_Clock_Shadow"]}
    assert table.schema.layout == ColumnPerLabel(("5_o_Clock_Shadow", "Bald", "Male"))
    assert table.schema.minus_one == "absent"


def test_one_heading_over_many_columns(read):
    table = read("2\nimage_name  attribute_labels\nimg/a.jpg  -1 1 -1\nimg/b.jpg  1 -1 -1\n")
    assert table.manifest.targets.tolist() == [[0, 1, 0], [1, 0, 0]]


EYES = """
    ID,Patient Age,Patient Sex,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,N,D,G
    0,69,Female,0_left.jpg,0_right.jpg,normal fundus,1,0,0
    1,57,Male,1_left.jpg,1_right.jpg,"laser spot,glaucoma",0,1,1
"""


def test_two_image_columns_need_a_choice(read):
    with pytest.raises(LabelwiseError, match=r"data\.image=Left-Fundus"):
        read(EYES)
    assert said(read(EYES, image="left-fundus")) == {"0_left.jpg": ["N"], "1_left.jpg": ["D", "G"]}


def test_labels_written_twice_are_read_once(read):
    table = read("""
        ID,Left-Fundus,Right-Fundus,N,D,G,A,filepath,labels,target,filename
        0,0_left.jpg,0_right.jpg,1,0,0,0,../in/0_right.jpg,['N'],"[1, 0, 0, 0]",0_right.jpg
        1,1_left.jpg,1_right.jpg,0,1,1,0,../in/1_left.jpg,['D'],"[0, 1, 0, 0]",1_left.jpg
    """)
    assert said(table) == {"../in/0_right.jpg": ["N"], "../in/1_left.jpg": ["D", "G"]}
    posters = read("Id,Genre,Drama,N/A,War\ntt01,\"['Drama', 'War']\",1,0,1\ntt02,['N/A'],0,1,0\n")
    assert said(posters) == {"tt01": ["Drama", "War"], "tt02": ["N/A"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "ID,Disease_Risk,DR\n1,1,1\n2,1,0\n3,0,0\n",
            {"1": ["Disease_Risk", "DR"], "2": ["Disease_Risk"], "3": []},
        ),
        ("Unnamed: 0,id,nodules\n0,x7,1\n1,x8,0\n", {"x7": ["nodules"], "x8": []}),
        (",cat,dog\nx7,1,0\nx8,0,1\n", {"x7": ["cat"], "x8": ["dog"]}),
        (",cat,dog\n17,1,0\n4,0,1\n9,0,0\n", {"17": ["cat"], "4": ["dog"], "9": []}),
        (
            "StudyInstanceUID,ETT - Normal,PatientID\n1.2.8,1,ec\n1.2.9,0,bf\n",
            {"1.2.8": ["ETT - Normal"], "1.2.9": []},
        ),
        (
            "lesion_id,image_id,dx,dx_type,age\nH1,I1,bkl,histo,80\nH1,I2,nv,histo,80\n",
            {"I1": ["bkl"], "I2": ["nv"]},
        ),
        ("Id,Target\nab1,16 0\nab2,0\nab3,1\n", {"ab1": ["0", "16"], "ab2": ["0"], "ab3": ["1"]}),
        ("id_code,diagnosis\nab1,2\nab2,0\nab3,1.0\n", {"ab1": ["2"], "ab2": ["0"], "ab3": ["1"]}),
        ("id,label\nab1,1\nab2,0\n", {"ab1": ["label"], "ab2": []}),
        (
            "a.jpg 3 1\nb.jpg 0\nc.jpg 2 0 1\n",
            {"a.jpg": ["1", "3"], "b.jpg": ["0"], "c.jpg": ["0", "1", "2"]},
        ),
        ("image,labels\na.jpg,N/A|0\nb.jpg,null\n", {"a.jpg": ["0", "N/A"], "b.jpg": ["null"]}),
        ("image,labels\n'=a.jpg,'-x|y\nb.jpg,y\n", {"=a.jpg": ["-x", "y"], "b.jpg": ["y"]}),
        ("1,cat\n2,dog\n3,cat\n", {"1": ["cat"], "2": ["dog"], "3": ["cat"]}),
        ("a.jpg\t1 0 0\nb.jpg\t0 0 1\n", {"a.jpg": ["column_2"], "b.jpg": ["column_4"]}),
        ("id\tgenres\n1\t[{'id': 16, 'name': 'War'}]\n2\t[]\n", {"1": ["War"], "2": []}),
        ('image\tchoice\na.jpg\t{"choices": ["p", "q"]}\nb.jpg\tq\n', {"a.jpg": ["p", "q"], "b.jpg": ["q"]}),
        ("file,class,hard,cut\na.jpg,cat,0,1\na.jpg,dog,1,0\n", {"a.jpg": ["cat", "dog"]}),
        ("image,sign,present,site\na.jpg,cat,1,A\na.jpg,dog,0,A\n", {"a.jpg": ["cat"]}),
        ("image,old labels,labels\na.jpg,p|q,cat\n", {"a.jpg": ["cat"]}),
        ("image,cat,cam\na.jpg,1,1\nb.jpg,0,1\nc.jpg,0,2\n", {"a.jpg": ["cat"], "b.jpg": [], "c.jpg": []}),
        ("name,0,1\nalpha,1,0\nbeta,0,1\n", {"alpha": ["0"], "beta": ["1"]}),
        ("alpha,cat\nbeta,dog\ngamma,cat\n", {"alpha": ["cat"], "beta": ["dog"], "gamma": ["cat"]}),
        ("2024-05-01,draft\nid,tags\nx1,cat\nx2,dog\n", {"x1": ["cat"], "x2": ["dog"]}),
        (
            "my pic.jpg 1 0\nmy other pic.jpg 0 1\n",
            {"my pic.jpg": ["column_2"], "my other pic.jpg": ["column_3"]},
        ),
        (
            "image,train,title,objects\na.jpg,1,0,1\nb.jpg,0,1,0\n",
            {"a.jpg": ["train", "objects"], "b.jpg": ["title"]},
        ),
        ("image,mask,label\na.jpg,a.png,cat\nb.jpg,b.png,dog\n", {"a.jpg": ["cat"], "b.jpg": ["dog"]}),
        (
            "image_id,class_name,class_id,x\nq1,No finding,14,\nq2,Lung mass,3,6.5\nq2,ILD,0,7.5\n",
            {"q1": ["No finding"], "q2": ["ILD", "Lung mass"]},
        ),
    ],
)
def test_ids_and_labels_that_look_like_something_else(read, text, expected):
    assert said(read(text)) == expected


def test_pairs_that_a_long_table_leaves_out_are_unknown_beside_zeros(read):
    text = "ImageID,Source,LabelName,Confidence\n0a,human,/m/01,1\n0a,human,/m/02,0\n0b,crowd,/m/02,1\n"
    assert said(read(text)) == {"0a": ["/m/01"], "0b": ["?/m/01", "/m/02"]}
    assert said(read(text, blank="absent")) == {"0a": ["/m/01"], "0b": ["/m/02"]}
    assert read(text).schema.layout == RowPerLabel("LabelName", "Confidence")


@pytest.mark.parametrize(
    ("heading", "cells", "separator"),
    [
        ("labels", ["golden retriever", "labrador retriever", "pug", "irish setter"] * 3, None),
        ("class", ["helmet", "no helmet", "vest", "no vest"] * 3, None),
        ("label", ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen"] * 3, None),
        ("label", ["haze primary", "clear primary water", "clear primary", "haze water"] * 3, " "),
        ("tags", ["cat dog", "bird"], " "),
    ],
)
def test_a_space_or_comma_separates_only_names_that_recombine(read, heading, cells, separator):
    text = f"id,{heading}\n" + "".join(f'x{row},"{cell}"\n' for row, cell in enumerate(cells))
    assert read(text).schema.layout == NameLists((heading,), separator)


def test_a_doubtful_separator_is_named_and_can_be_set(read):
    text = "image,labels\na.jpg,hot dog\nb.jpg,cat\n"
    assert "data.separator=none" in read(text).remarks.warnings[0]
    assert read(text, separator="none").manifest.labels == ("cat", "hot dog")


def test_rows_that_disagree_leave_the_cell_unknown(read):
    table = read("image,cat,dog\na.jpg,1,1\nb.jpg,0,0\na.jpg,0,1\n")
    assert said(table) == {"a.jpg": ["?cat", "dog"], "b.jpg": []}
    assert "row 4" in table.remarks.warnings[0]
    assert (table.sheet.body, table.rows.image_of.tolist()) == ([1, 2, 3], [0, 1, 0])


def test_labels_and_ignore_choose_columns_or_names(read, write):
    wide, lists = "image,cat,dog,sex\na.jpg,1,0,1\n", "image,labels\na.jpg,cat|dog|N/A\n"
    assert read(wide, labels=["sex", "cat"]).manifest.labels == ("sex", "cat")
    assert read(wide, ignore="cat").manifest.labels == ("dog",)
    assert read(lists, labels=["dog", "cat"]).manifest.labels == ("dog", "cat")
    assert read(lists, ignore="N/A").manifest.labels == ("cat", "dog")
    names = str(write("ant\r\nbee\r\ncow\r\n", "names.txt"))
    assert said(read("a.jpg 0 1 1\nb.jpg 1 0 0\n", labels=names)) == {
        "a.jpg": ["bee", "cow"],
        "b.jpg": ["ant"],
    }
    assert said(read("id,labels\na1,2 0\na2,2\n", labels=names)) == {"a1": ["ant", "cow"], "a2": ["cow"]}


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["café", "größe"]),
        ("cp1251", ["кошка", "собака", "птица"]),
        ("cp1252", ["île", "niño", "Straße"]),
        ("cp1253", ["γάτα", "σκύλος", "πουλί"]),
        ("cp1255", ["חתול", "כלב", "ציפור"]),
        ("big5", ["汽車", "行人", "交通標誌"]),
        ("cp932", ["ねこ", "いぬ", "自動車"]),
        ("gbk", ["汽车", "行人", "自行车", "交通标志"]),
        ("utf-16", ["кошка", "猫"]),
        ("utf-16-le", ["café", "dog"]),
    ],
)
def test_windows_encodings(read, encoding, names):
    text = "image,labels\r\n" + "".join(f"{row}.jpg,{name}\r\n" for row, name in enumerate(names))
    assert set(read(text.encode(encoding)).manifest.labels) == set(names)


def test_a_workbook_with_a_cover_sheet_and_numbers_for_ids(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Labels of May"]}).to_excel(book, sheet_name="Cover", index=False)
        frame = pd.DataFrame({"ID": [7, 8], "cat": [True, False], "dog": [None, 1.0]})
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    table = read_label_table(tmp_path / "book.xlsx")
    assert said(table) == {"7": ["cat", "?dog"], "8": ["dog"]}
    assert "Cover" in table.remarks.warnings[0]


def test_parquet_with_lists_and_an_index(tmp_path):
    frame = pd.DataFrame(
        {"labels": list(PETS.values()), "site": pd.Categorical(["x", "y", "x"])}, index=list(PETS)
    )
    frame.to_parquet(tmp_path / "labels.parquet")
    assert said(read_label_table(tmp_path / "labels.parquet")) == PETS


@pytest.mark.sample
@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("tables/planet.csv", (199, 17), 563),
        ("tables/protein-atlas.csv", (199, 26), 324),
        ("tables/roboflow_classes.csv", (199, 5), 576),
        ("tables/nuswide-hashnet.txt", (200, 81), 310),
        ("tables/nuswide-TestImagelist.txt", (200, 0), 0),
        ("coco/train.csv", (1921, 80), 6656),
    ],
)
def test_published_tables(sample_data, name, shape, positives):
    table = read_label_table(sample_data / name, find_images=False)
    assert (table.manifest.targets.shape, table.manifest.targets.sum()) == (shape, positives)
    assert not table.remarks.warnings
