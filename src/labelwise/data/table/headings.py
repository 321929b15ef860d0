"""What people call their columns. Each pattern matches a whole heading, as `text.words` spells it."""

import re
from collections.abc import Callable

from labelwise.data.table.text import words


def _test(pattern: str) -> Callable[[str], bool]:
    """A space in the pattern is optional, so that `image id` also matches `imageid`."""
    pattern = pattern.replace(" ", " ?")
    return lambda heading: re.fullmatch(pattern, words(heading)) is not None


_PICTURE = "image|img|photo|picture|pic|frame|bild|imagen|foto"
_FILE = "file|path|f name|filename|datei|dateiname|fichier|archivo"
_RATER = "annotator|rater|labell?er|grader|radiologist"
# These are labels too, as flags.
_JUDGE = "rad|reader|reviewer|observer|expert|worker|doctor|pathologist|coder|judge|user|author|tagger"
_OWNER = (
    "patient|subject|study|case|lesion|site|hospital|center|centre|user|author|video|session|slide|series"
)

# Each kind of group with its spellings, the widest first. Without `id` or the like, only some are plain.
GROUP_KINDS = {
    "patient": "patient|pat|pt|mrn",
    "subject": "subject|subj|participant|person|individual",
    "product": "product|listing|handle",
    "case": "case",
    "study": "study|exam|encounter",
    "session": "session",
    "lesion": "lesion",
    "specimen": "specimen",
    "slide": "slide|wsi",
    "series": "series",
    "video": "video|vid",
    "clip": "clip",
    "sequence": "sequence|seq|burst",
    "event": "event",
}
_BARE_GROUP = "patient|mrn|subject|subj|participant|lesion|slide|video|clip|sequence|seq|burst|handle"
_NUMBER = "no|nr|num|number|idx|index|name|code"

names_image = _test(
    rf"({_PICTURE}|{_FILE}|dicom)s?( (name|id|index|uid|no|number|file|path))*"
    rf"|(({_PICTURE}|rel|relative|full) )?({_FILE})( (name|path))?s?"
)
names_id = _test(r"id|ids|id code|name|uid|key|.*\s(id|uid)")
names_row_number = _test(r"|unnamed( \d+)*|index|idx|row|(index )?level 0|no|nr")

names_many = _test(
    r"(\w+ )?(labels|tags|classes|categories|genres|findings|attributes|attribute ids|targets|concepts"
    r"|choices?|diagnoses|objects|label names|class names|label ids|class ids)"
)
names_one = _test(r"(label|tag|class|category|genre|finding|attribute|target|concept)( name)?")
names_one_loosely = _test(
    r"(label|class|category|tag) (id|index|idx)|diagnosis|dx|breed|species|keywords|annotations?|y|level"
    r"|\w+\s(label|class)"
)
names_keywords = _test(
    r"((xmp|iptc|exif|ifd0|dc|lr|digi kam|microsoft|mwg|composite) )*"
    r"(subject|keywords?|xp keywords|hierarchical (subject|keywords)|tags list"
    r"|last keyword (xmp|iptc)|catalog sets)"
)
names_part = _test(
    r"(primary|main|secondary|additional|extra) (label|tag|finding|species|keyword)s?"
    r"|other (label|tag|finding)s"
)
names_value = _test(r"value|confidence|conf|present|presence|is present|positive|answer|flag|status|truth")
names_mask = _test(r"(\w+ )?(pixels|runs)|encoding|(\w+\s)?rle(\s\w+)?|masks?|segmentation|annotation")
names_rater = _test(rf"({_RATER}|{_JUDGE}|(labell?ed|annotated|rated|tagged) by)( (id|no|name))?")
names_score = _test(r"probability|prob|score|logit|confidence|prediction|pred|value|p")

names_measure = _test(
    r"(\w+\s)*(ratio|fraction|share|area|quality|brightness|contrast|sharpness|exposure|scale|threshold"
    r"|lat(itude)?|lon(gitude)?|agreement|confidence|conf|iou|loss)( score)?"
    r"|score|prob(ability)?|pred(iction)?|p"
)
_BOX = "((b box|box|bounding box|roi|crop|rect|point) )?"
names_place = _test(
    rf"{_BOX}([xy]( (\d|min|max|cent(er|re)|c|pos|coord|px))?|(min|max|cent(er|re)|c|pos|pixel) [xy]"
    r"|left|top|right|bottom|row|col(umn)?)|b box|box(es)?|bounding box"
)
names_box = _test(
    rf"{_BOX}([whz]|width|height|radius|angle|rotation|area)|b box|box"
    r"|(is )?(occluded|truncated|difficult|crowd|group of|depiction|inside)"
)

names_object = _test(r"(lesion|subject|product|item|article)( name)?")  # Elsewhere these head an id
names_detail = _test(r"severity|grade|priority|pose|view|shape( type)?|status")  # Of an object

names_folder = _test(
    r"((root|sub|parent|rel|relative|image|file) )?(folder|dir|directory|path)( (name|path))?"
)
names_product = _test(r"(product|item|listing|article|handle|sku)( (id|no|number|name|handle))?")
names_offer = _test(r"(variant )?price|vendor|brand")
names_split = _test(r"(data |image )?(split|set|subset|partition|phase|usage|dataset|fold|stage)")
names_split_flag = _test(r"is (train|training|val|valid|validation|test)")
names_owner = _test(rf"({_OWNER})( (id|uid|no|number|instance uid))?")
names_case = _test(
    rf"(patient|subject|participant|case|study|exam|visit|specimen|sample|slide|session)( (id|{_NUMBER}))?"
)
names_possible_group = _test(r"pid|sid|group|grp|person|individual|animal|camera|scene")
_OF = rf"((patient|{_PICTURE}|file|original) )?"
# These may hold only 1s and 0s and still not be labels.
names_record = _test(
    rf"{_OF}(age|sex|gender|width|height|size|channels)|(.*\s)?id|split|index|version|batch"
    r"|follow up|count|total|sum|num\s\w+|n\s\w+s|\w+\scount|verified|reviewed|checked"
    rf"|{_RATER}|[xy] (min|max)|((sample|loss|class|row|label|pos|inst|instance|{_PICTURE}) )?(weights?|wt)"
    r"|((k|cv|train|val|test|group|strat\w*) )*folds?( (\d+|no|num|number|idx|index|group))?|cv|skf"
    r"|is (train|training|val|valid|validation|test)|.*\snot a label"
)
# With 1s and 0s these are read as labels, and may as well be folds or weights.
names_either = _test(r"w|(group|grp|cluster|shard|bucket|part|subset|set|holdout)( (no|num|number|idx))?")
names_prose = _test(
    r"year|date|time|timestamp|notes?|comments?|remarks?|description|caption|title|url|source|license"
)
names_bare_group = _test(rf"{_BARE_GROUP}|(lesion|subject|sequence|seq) (name|code)")
_names_group = _test(
    rf"(\w+\s)?({'|'.join(GROUP_KINDS.values())}) (id|uid|uuid|guid|identifier|instance uid)s?"
    # A sequence's number, like that of a study or a series, mostly counts within something else.
    rf"|(patient|subject|participant|case|lesion|slide|video|clip) ({_NUMBER})"
    rf"|(video|clip) (file|path|filename)|id ({_BARE_GROUP})"
)


def group_kind(heading: str) -> str | None:
    """`patient` for `PatientID` and `pat_id`. None if it does not plainly name a group."""
    if not (_names_group(heading) or names_bare_group(heading)):
        return None
    ending = rf" ?(u?u?ids?|guid|identifier|instance ?uid|file|path|filename|{_NUMBER})?$"
    patterns = {kind: rf"(\b|^id)({nouns}){ending}" for kind, nouns in GROUP_KINDS.items()}
    return next((kind for kind in patterns if re.search(patterns[kind], words(heading))), None)


def names_labels(name: str) -> bool:
    return names_many(name) or names_one(name) or names_one_loosely(name)


def may_name_a_label(name: str) -> bool:
    """Whether nothing says what else a column under this heading is for."""
    roles = (names_owner, names_rater, names_folder, names_product, names_split, names_image)
    is_taken = any(test(name) for test in (is_fact, names_place, names_box, *roles))
    return bool(name) and not (is_taken or names_labels(unnumbered(name)))


def unnumbered(name: str) -> str:
    """`tag` for `Tag 2`."""
    return words(re.sub(r"[\s._]*\d+$", "", name))


def is_fact(name: str) -> bool:
    """Whether a column is about the image or the row, and not about what the image shows."""
    return names_record(name) or names_prose(name)
