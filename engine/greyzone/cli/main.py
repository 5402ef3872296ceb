"""Runs one command, and turns its result or its refusal into output and an exit code."""

import json
import sys
from collections.abc import Callable, Sequence

from greyzone.cli.arguments import parse
from greyzone.cli.outcome import Outcome
from greyzone.domain.errors import Refusal

OpenGlProbe = Callable[[], tuple[bool, str]]


def main(arguments: Sequence[str], probe_opengl: OpenGlProbe) -> int:
    """The engine has no VTK, so whoever starts it brings the OpenGL probe for `doctor`."""
    parsed = parse(arguments)
    parsed.probe_opengl = probe_opengl

    from greyzone.cli import commands

    try:
        outcome = commands.run(parsed)
    except Refusal as error:
        outcome = Outcome({}, [], str(error))
    except OSError as error:
        outcome = Outcome({}, [], str(Refusal.of_file_error(error)))
    except KeyboardInterrupt:
        outcome = Outcome({}, [], "Stopped. What was finished is saved.")
    if parsed.json:
        print(json.dumps(outcome.fields | ({"error": outcome.refusal} if outcome.refusal else {}), allow_nan=False))
    elif outcome.lines:
        print("\n".join(outcome.lines))
    if outcome.refusal:
        print(outcome.refusal, file=sys.stderr)
    return 1 if outcome.refusal else 0
