"""What the commands share: their parsers, and how they report errors. This loads no torch."""

import inspect
import signal
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from gradus_errors import InputError
from training.config.command_lines import ALIASES as ALIASES
from training.config.command_lines import ASYNCHRONOUS as ASYNCHRONOUS
from training.config.command_lines import ON_POLICY as ON_POLICY
from training.config.command_lines import Arguments as Arguments
from training.config.command_lines import OfLoop as OfLoop
from training.config.command_lines import build_parser as build_parser
from training.config.command_lines import default_flags as default_flags
from training.config.command_lines import flags_from_pairs as flags_from_pairs
from training.config.command_lines import parse as parse
from training.config.command_lines import parse_any as parse_any
from training.config.command_lines import parse_appo as parse_appo
from training.config.command_lines import settings_from as settings_from
from training.config.parser import Alias as Alias
from training.config.parser import Parser as Parser
from training.config.parser import describe as describe
from training.config.parser import parse_config as parse_config
from training.runtime.allocator import collect_garbage_less_often
from training.runtime.command_line import carrying_out
from training.runtime.command_line import notify as notify

P = ParamSpec("P")


def report_errors(main: Callable[P, int]) -> Callable[P, int]:
    """Make a command print one line and return 2 for bad input, or 1 for a failure.

    While the command runs, its command line is available to the runs and tables that it writes.
    """

    @wraps(main)
    def command(*args: P.args, **kwargs: P.kwargs) -> int:
        argv: Any = args[0] if args else kwargs.get("argv")
        name = Path(inspect.getfile(main)).stem
        collect_garbage_less_often()
        try:
            with carrying_out(name, sys.argv[1:] if argv is None else argv):
                return main(*args, **kwargs)
        except (InputError, FloatingPointError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            return 128 + signal.SIGINT

    return command
