"""What the HTTP interface takes. docs/app.md describes it."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, StrictInt

from labelwise.labelling.journal import Value

MOST_DESCRIBED = 500
LONGEST_WORDS = 200


class Body(BaseModel, extra="forbid"):
    pass


class NewLabels(Body):
    names: list[str] = []
    text: str = ""  # As typed: between commas, or one a line


class Label(Body):
    name: str


class LabelChange(Label):
    new_name: str | None = None
    words: str | None = Field(default=None, max_length=LONGEST_WORDS)


class Merge(Label):
    into: str


class Answer(Body):
    image: StrictInt
    label: str
    value: Value | None


class Answers(Body):
    answers: list[Answer] = Field(min_length=1)


class Selection(Body):
    """One answer for many images."""

    images: list[StrictInt] = Field(min_length=1)
    label: str
    value: Value | None


class Skip(Body):
    images: list[StrictInt]
    labels: list[str]
    validation: bool = False


class Step(Body):
    step: StrictInt | None = None


class Finish(Body):
    stay: bool = False  # Reply at once, and leave the app open.


class Export(Body):
    to: Literal["table", "xmp"]
    guesses: bool = False


class Described(BaseModel):
    ids: Annotated[
        list[NonNegativeInt], BeforeValidator(lambda text: text.split(",")), Field(max_length=MOST_DESCRIBED)
    ]
    label: str | None = None
    every: bool = False  # With every label's probability


class Page(BaseModel):
    before: NonNegativeInt | None = None
