"""What people call their columns. Each pattern matches a whole heading, as `text.words` spells it."""

import re

from labelwise.data.table.text import words


class Heading:
    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern.replace(" ", " ?"))

    def __call__(self, name: str) -> bool:
        return self._pattern.fullmatch(words(name)) is not None


_PICTURE = "image|img|photo|picture|pic|frame|bild|imagen|foto"
_FILE = "file|path|f name|filename|datei|dateiname|fichier|archivo"
_OWNER = (
    "patient|subject|study|case|lesion|site|hospital|center|centre|user|author|video|session|slide|series"
)

names_file = Heading(rf"(({_PICTURE}|rel|relative|full) )?({_FILE})( (name|path))?s?")
names_image = Heading(rf"({_PICTURE}|{_FILE}|dicom)s?( (name|id|index|uid|no|number|file|path))*")
names_id = Heading(r"id|ids|id code|name|uid|key|(?!.*(valid|oid)$).* (id|uid)")
names_row_number = Heading(r"|unnamed( \d+)*|index|idx|row|level 0|no|nr")

names_many = Heading(
    r"(\w+ )?(labels|tags|classes|categories|genres|findings|attributes|attribute ids|targets|concepts"
    r"|diagnoses|objects|label names|class names|label ids|class ids)"
)
names_one = Heading(r"(label|tag|class|category|genre|finding|attribute|target|concept)( name)?")
names_one_loosely = Heading(
    r"(label|class|category|tag) (id|index|idx)|diagnosis|dx|breed|species|keywords|annotations?|y|level"
    r"|\w+ (label|class)"
)
names_value = Heading(r"value|confidence|conf|present|presence|is present|positive|answer|flag|status|truth")
names_score = Heading(r"probability|prob|score|logit|confidence|prediction|pred|value|p")

names_split = Heading(r"(data |image )?(split|set|subset|partition|phase|usage|dataset|fold|stage|mode)")
names_split_flag = Heading(r"is (train|training|val|valid|validation|test)")
names_owner = Heading(rf"({_OWNER})( (id|uid|no|number|instance uid))?")
names_fact = Heading(
    rf"((patient|{_PICTURE}|file|original) )?(age|sex|gender|width|height|size|channels|depth)"
    r"|(k |cv )?fold|year|date|time|timestamp|version|batch|follow up|count|total|sum|(num|n) \w+s"
    r"|notes?|comments?|remarks?|description|caption|title|url|source|license|annotator"
    r"|verified|reviewed|checked"
)


def is_fact(name: str) -> bool:
    """Whether a column is about the image or the row and not a label, even if it holds only 1 and 0."""
    spelt = words(name)
    return (
        spelt.endswith(" id")
        or spelt in ("id", "split", "index")
        or names_fact(name)
        or names_split_flag(name)
    )
