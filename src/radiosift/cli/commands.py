"""The commands, in their groups. Each imports what it needs only when it runs."""

from typing import Any

from cyclopts import App, Group, Parameter

from radiosift.cli import (
    classify,
    completeness,
    export,
    find,
    image,
    info,
    jpeg2000,
    labelled,
    mocks,
    rank,
    review,
    score,
    survey,
    train,
)
from radiosift.version import __version__

app = App(
    name="radiosift",
    help="Find, measure and classify sources in radio-telescope cubes and images.",
    version=__version__,
    # Markdown takes a fifth of the time of `radiosift --help` to import.
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_GROUPS: dict[str, tuple[Any, ...]] = {
    "Sources": (find.find, export.export, classify.classify, rank.rank, review.review, mocks.demo),
    "Surveys": (survey.merge, survey.match),
    "Files": (info.info, jpeg2000.compress, jpeg2000.extract, image.image),
    "Mocks": (mocks.simulate, score.score, completeness.completeness),
    "Models": (train.app, labelled.validate, labelled.study),
}
for title, commands in _GROUPS.items():
    group = Group.create_ordered(title)
    for place, command in enumerate(commands):
        app.command(command)
        added = app[command.name[0] if isinstance(command, App) else command.__name__]
        added.group, added.sort_key, added.help_format = group, place, "markdown"
app["--help"].group = app["--version"].group = Group.create_ordered("Options")
