"""`labelwise tag`."""

from argparse import SUPPRESS, ArgumentParser

from labelwise.cli.predict import add_images_and_results
from labelwise.cli.verb import run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    names = 'words or phrases, as in "dog,red kite"; a .txt file with one a line; or a table of label,words'
    parser.add_argument("--labels", metavar="NAMES", required=True, help=names)
    add_images_and_results(parser)
    weights = "a copy of google/siglip2-base-patch16-224, in place of the download of 1.5 GB"
    parser.add_argument("--weights", metavar="DIR", default="pretrained", help=weights)
    parser.add_argument(
        "--bands", metavar="R,G,B", help="one band or three of each image, as data.bands=[4,3,2]"
    )
    # Taken only to say why there is no promise.
    parser.add_argument("--precision", type=float, help=SUPPRESS)
    parser.add_argument("--recall", type=float, help=SUPPRESS)
    return run_workflow(parser, arguments)
