"""The entry point is the one place where an exception becomes a line and an exit code."""

import atexit
import contextlib
import gc
import itertools
import os
import sys
from typing import Annotated, Any, NoReturn

import typer

from mtsanalyze.cli import commands, interrupts, output  # noqa: F401 (importing the commands registers them)
from mtsanalyze.cli.command import COMMANDS
from mtsanalyze.support.errors import ExitCode, MtsError, reason, without_passwords
from mtsanalyze.support.plain_text import plain
from mtsanalyze.version import __version__

_HELP = ("-h", "--help")


def _show_version(wanted: bool) -> None:
    if wanted:
        output.write(f"mtsanalyze {__version__}\n")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """How many applier workers can this MySQL workload keep busy? Ask the binary logs.

    PATH is a log, an index file, a folder, a glob, - for standard input, an s3:// URL or mysql://user@host:port.

    \b
    Examples:
      mtsanalyze analyze /var/lib/mysql --html report.html
      mtsanalyze explain /var/lib/mysql --position binlog.000042:123456
      mtsanalyze gate ci-logs/ --baseline baseline.json
    """


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_top,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP},
    )
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    completing = any(name.endswith("_COMPLETE") and "MTSANALYZE" in name for name in os.environ)
    for name, function in sorted(COMMANDS.items()):
        settings: dict[str, Any] = {}
        if name == chosen and set(arguments).isdisjoint(_HELP):  # a bad setting must not stand in the way of help
            from mtsanalyze.cli import config

            stored = config.stored_settings()
            settings = {"default_map": config.default_map(name, stored), "obj": stored}
        help = function.__doc__ or ""
        add = app.command(name, help=help, short_help=help.partition("\n")[0], context_settings=settings)
        # Typer spends a millisecond on each option, so the other commands get none.
        add(function if completing or name == chosen else lambda: None)
    return app


def run(arguments: list[str]) -> int:
    try:
        _refuse_typed_password(arguments)
        program = typer.main.get_command(_app(arguments))
        code = program.main(arguments or ["--help"], "mtsanalyze", standalone_mode=False)
        return int(code or ExitCode.OK) if arguments else ExitCode.BAD_INPUT
    except output.ReaderGone:
        return ExitCode.OK
    except SystemExit as ended:  # typer's, after a completion or when nobody reads its help
        is_fine = not ended.code or isinstance(ended.__context__, BrokenPipeError)
        return ExitCode.OK if is_fine else ExitCode.BAD_INPUT
    except (KeyboardInterrupt, typer.Abort) as stop:
        # Typer takes any EOFError for Ctrl-D at a prompt, and we have only one prompt.
        if isinstance(stop.__cause__, EOFError) and "--password" not in arguments:
            return _fault(stop.__cause__, verbose="--verbose" in arguments)
        return ExitCode.INTERRUPTED
    except MtsError as problem:
        return _failed(str(problem), ExitCode.BAD_INPUT)
    except OSError as problem:
        return _failed(f"{problem.filename or 'cannot write the output'}: {reason(problem)}.", ExitCode.BAD_INPUT)
    except Exception as problem:
        if hasattr(problem, "format_message"):  # a usage error, whose class depends on typer's version
            said = " ".join(without_passwords(problem.format_message()).split()).rstrip(".")
            return _failed(f"{said}. See --help.", ExitCode.BAD_INPUT)
        return _fault(problem, verbose="--verbose" in arguments)


def _refuse_typed_password(arguments: list[str]) -> None:
    """It would be taken for a path, and the message about that path would show it."""
    for option, word in itertools.pairwise(arguments):
        if option == "--password" and not (word.startswith("-") or "://" in word or os.path.exists(word)):
            raise MtsError("--password takes no value, but asks for one. For a script, set MYSQL_PWD.")


def _fault(problem: Exception, verbose: bool) -> int:
    if verbose:
        import traceback

        for line in "".join(traceback.format_exception(problem)).splitlines():
            output.tell(plain(without_passwords(line)))
    said = " ".join(without_passwords(f"{type(problem).__name__}: {problem}").split())[:300]
    return _failed(
        f"a fault in mtsanalyze ({said}). Please report it, with the output of --verbose.", ExitCode.INTERNAL
    )


def _failed(message: str, code: ExitCode) -> int:
    if interrupts.has_arrived():
        return ExitCode.INTERRUPTED
    output.tell(f"error: {plain(without_passwords(message))}")
    return code


def main() -> NoReturn:
    gc.set_threshold(100_000)  # or a catalogue of many logs is searched for cycles over and over
    output.prepare_streams()
    os.environ.pop("MPLBACKEND", None)  # we draw only SVG, and the one that a notebook sets may not be installed
    code: int = ExitCode.INTERRUPTED
    with contextlib.suppress(KeyboardInterrupt), interrupts.listening():
        code = run(sys.argv[1:])
    # Unloading numba and Arrow takes longer than a quick command does, and readers' threads may still be waiting.
    for last_step in (atexit._run_exitfuncs, sys.stderr.flush, sys.stdout.flush):
        with contextlib.suppress(KeyboardInterrupt, OSError):
            last_step()
    os._exit(ExitCode.INTERRUPTED if interrupts.has_arrived() else code)
