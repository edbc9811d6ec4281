"""The command line. It parses arguments and prints."""

import sys
from collections.abc import Sequence

from radiosift.cli.display import say
from radiosift.cli.stopping import stoppable
from radiosift.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with stoppable():
            # Imported here, so that Ctrl-C is answered from the first moment.
            from radiosift.cli.commands import app

            app(arguments)
    except BrokenPipeError:
        return 0
    except (InputError, OSError) as error:
        say(f"radiosift: {error}", sys.stderr)
        return 1
    except MemoryError:
        say("radiosift: The memory ran out. Use fewer --threads, or a --region.", sys.stderr)
        return 1
    return 0
