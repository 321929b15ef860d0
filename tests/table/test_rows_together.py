"""Rows that share their labels, and paths that are spread over several columns."""

import pytest
from exports.written import said

from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.table.label_table import read_image_list, read_label_table
from labelwise.errors import LabelwiseError

PRODUCTS = [["cat"], ["cat", "dog"], ["dog"], [], ["dog"], ["cat"]]
SHARED = {f"{n}{view}.jpg": set(names) for n, names in enumerate(PRODUCTS) for view in "abc"[: n % 2 + 2]}


def shop(header, first, further):
    rows = [header]
    for image, names in SHARED.items():
        cells = {"n": image[0], "image": image, "tags": ", ".join(sorted(names))}
        cells |= {name: int(name in names) for name in ("cat", "dog")}
        rows.append((first if image[1] == "a" else further).format(**cells))
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("header", "first", "further"),
    [
        ("Handle,Title,Tags,Image Src", 'item-{n},Item {n},"{tags}",{image}', "item-{n},,,{image}"),
        (
            "Handle,Title,Tags,Published,Taxable,Ships,Gift Card,Image Src,split",
            'i{n},Item,"{tags}",TRUE,TRUE,TRUE,FALSE,{image},train\ni{n},,,,TRUE,TRUE,,,',
            "i{n},,,,,,,{image},",
        ),
        ("post_id,image,cat,dog,date", "{n},{image},{cat},{dog},May", "{n},{image},,,"),
        ("image,specimen,tags", '{image},S{n},"{tags}"', "{image},S{n},"),
        ("Product,Price,Tags,Photo", 'Item {n},9.5,"{tags}",{image}', ",,,{image}"),
    ],
)
def test_the_further_images_of_a_product_have_its_labels_and_its_side(write, header, first, further):
    splits = read_table_splits(path := write(shop(header, first, further)))
    assert said(splits.train) | said(splits.val) == SHARED
    assert {image[0] for image in splits.train.images}.isdisjoint(image[0] for image in splits.val.images)
    assert read_image_list(path).images.tolist() == list(SHARED)


def test_the_rows_may_be_in_any_order(read):
    header, *rows = shop("Handle,Title,Tags,Image", 'i{n},Item,"{tags}",{image}', "i{n},,,{image}").split(
        "\n"
    )
    assert (
        said(read("\n".join([header, *sorted(rows, key=lambda row: row[-5], reverse=True)])).manifest)
        == SHARED
    )


def test_with_no_other_sign_both_readings_are_named(read):
    text = shop("image,specimen,tags", '{image},S{n},"{tags}"', "{image},S{n},")
    assert all(cure in read(text).remarks.warnings[0] for cure in ("data.blank=absent", "data.blank=unknown"))
    assert said(read(text, blank="absent").manifest)["0b.jpg"] == set()
    assert said(read(text, blank="unknown").manifest)["0b.jpg"] == {"cat?", "dog?"}


@pytest.mark.parametrize(
    "text",
    [
        "image,patient_id,tags\na.jpg,1,cat\nb.jpg,1,\nc.jpg,2,dog\nd.jpg,2,\n",
        "image,patient_id,tags,date\na.jpg,1,cat,May\nb.jpg,1,,\nc.jpg,2,dog,May\nd.jpg,2,cat,May\n",
        "title,image,tags,author\nOne,a.jpg,cat,Al\n,b.jpg,,\nTwo,c.jpg,dog,Bo\n,d.jpg,,\n",
        "image,camera,tags,annotator,date\na.jpg,A,cat,Al,May\nb.jpg,A,,,\nc.jpg,B,dog,Al,May\nd.jpg,B,,,\n",
        "image,label,x,y\na.jpg,cat,5,6\nb.jpg,,,\nc.jpg,dog,7,8\nd.jpg,,,\n",
    ],
)
def test_a_blank_row_that_shows_nothing(read, text):
    assert said(read(text).manifest)["b.jpg"] == set()


SHOTS = {
    f"{site}/{visit}/{n}.jpg": ["cat", "dog", "elk"][(n + len(site)) % 3]
    for site in ("N", "SW")
    for visit in ("v1", "v2")
    for n in (1, 2)
}


@pytest.mark.parametrize(
    ("header", "row", "needs_files"),
    [
        ("RootFolder,File,RelativePath,DeleteFlag", "Survey,{2},{0}\\{1},false", False),
        ("Directory,FileName", "D:\\traps\\{0}\\{1}\\,{2}", False),
        ("folder,subfolder,image", "{0},{1},{2}", False),
        ("file,visit,station", "{2},{1},{0}", True),
        ("site,path", "{0},{1}/{2}", True),
        ("folder,path", "{0},{0}/{1}/{2}", False),
    ],
)
def test_a_path_in_several_columns(write, pictures, header, row, needs_files):
    pictures(*SHOTS)
    rows = "".join(f"{row.format(*image.split('/'))},{name}\n" for image, name in SHOTS.items())
    path = write(f"{header},Species\n{rows}")
    table = read_label_table(path)
    assert (said(table.manifest), table.remarks.warnings) == ({it: {SHOTS[it]} for it in SHOTS}, [])
    assert read_image_list(path).images.tolist() == list(SHOTS)
    assert needs_files or len(read_label_table(path, find_images=False).manifest) == len(SHOTS)


def test_a_folder_that_is_not_here_does_not_lend_its_labels_to_namesakes(write, pictures):
    pictures("N/1.jpg", "N/2.jpg")
    table = read_label_table(write("dir,file,label\nN,1.jpg,cat\nN,2.jpg,cat\nS,1.jpg,dog\n"))
    assert said(table.manifest) == {"N/1.jpg": {"cat"}, "N/2.jpg": {"cat"}, "S/1.jpg": {"dog"}}


def test_a_folder_column_that_the_paths_do_not_need(write, pictures):
    pictures("all/1.jpg", "all/2.jpg")
    table = read_label_table(write("folder,filename,class\nVOC2012,1.jpg,cat\nmine,2.jpg,dog\n"))
    assert said(table.manifest) == {"all/1.jpg": {"cat"}, "all/2.jpg": {"dog"}}


def test_a_few_patients_whose_first_image_alone_shows_something(read):
    rows = "".join(f"{n}.jpg,{n // 2},{('cat', '')[n % 2] * (n < 8)}\n" for n in range(14))
    with pytest.raises(LabelwiseError, match="10 of the 14 images have no label"):
        read(f"image,patient_id,tags\n{rows}")


@pytest.mark.parametrize("heading", ["case", "Specimen No", "tree"])
def test_merged_cells(read, heading):
    text = shop(f"{heading},diagnosis,image", 'k{n},"{tags}",{image}', ",,{image}").replace(", ", "|")
    assert said(read(text).manifest) == SHARED
    assert said(read(text, blank="absent").manifest)["0b.jpg"] == set()


def test_an_image_with_no_lesion_has_no_lesions_id(read):
    text = shop("lesion_id,tags,image", 'k{n},"{tags}",{image}', ",,{image}").split("\nk3")[0]
    assert said(read(text).manifest)["0b.jpg"] == set()


@pytest.mark.parametrize(
    ("join", "name"),
    [
        (", ".join, "https://example.org/w_9,h_9/{}"),
        (" ".join, "https://example.org/{}?v=1"),
        ("|".join, "{}"),
        ("\n".join, "{}"),
        (str, "{}"),
    ],
)
def test_several_images_in_a_cell(write, pictures, join, name):
    pictures(*SHARED)
    rows = ["SKU,Tags,Images", "gift,cat,"]
    for n, tags in enumerate(PRODUCTS):
        rows.append(f's{n},{"|".join(tags)},"{join([name.format(it) for it in SHARED if it[0] == str(n)])}"')
    splits = read_table_splits(write("\n".join(rows)))
    assert said(splits.train) | said(splits.val) == SHARED
    assert {image[0] for image in splits.train.images}.isdisjoint(image[0] for image in splits.val.images)


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na.jpg,cat\n,red fox\nb.jpg,elk\n,red fox\n",
        "split,file,tag\ntrain,a.jpg,cat\n,,red fox\nval,b.jpg,elk\n,,red fox\n",
        "image,x,y,defect\na.jpg,2,3,cat\n,4,5,red fox\nb.jpg,6,7,elk\n,8,9,red fox\n",
        "image,label,value\na.jpg,cat,1\n,red fox,1\n,elk,0\nb.jpg,elk,1\n,red fox,1\n,cat,0\n",
    ],
)
def test_rows_that_continue_the_image_above(read, text):
    assert said(read(text).manifest) == {"a.jpg": {"cat", "red fox"}, "b.jpg": {"elk", "red fox"}}


@pytest.mark.parametrize(
    "text",
    [
        "image,labels\na.jpg,cat|elk\n,fox\nb.jpg,elk\n",
        "sku,image,label\ns1,a.jpg,cat\ns2,,fox\ns3,b.jpg,elk\n",
        "image,label\na.jpg,cat\n,fox\na.jpg,elk\n",
        "image,label\na.jpg,cat\n,fox\n" + "".join(f"{n}.jpg,elk\n" for n in range(30)),
    ],
)
def test_a_forgotten_image_name_continues_nothing(read, text):
    with pytest.raises(LabelwiseError, match="row 3 has no image name"):
        read(text)


def test_a_note_below_an_indented_table_continues_nothing(read):
    assert len(read(",image,label\n,a.jpg,cat\n,b.jpg,elk\n,Checked in May,\n").manifest) == 2
