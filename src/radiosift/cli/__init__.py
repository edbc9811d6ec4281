"""The command line. It parses arguments and prints; each command imports what it needs."""

import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from radiosift.cli import (
    classify,
    completeness,
    find,
    image,
    info,
    jpeg2000,
    labelled,
    mocks,
    rank,
    review,
    score,
    train,
)
from radiosift.errors import InputError
from radiosift.version import __version__

app = App(
    name="radiosift",
    help="Find, measure and classify sources in radio-telescope cubes and images.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for command in (
    find.find,
    mocks.demo,
    info.info,
    jpeg2000.compress,
    jpeg2000.extract,
    image.image,
    mocks.simulate,
    score.score,
    completeness.completeness,
    train.app,
    labelled.validate,
    labelled.study,
    classify.classify,
    rank.rank,
    review.review,
):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments)
    except BrokenPipeError:
        return 0
    except (InputError, OSError) as error:
        print(f"radiosift: {error}", file=sys.stderr)
        return 1
    return 0
