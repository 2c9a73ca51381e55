"""How a function and its options become a command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from mtsanalyze.records.options import VERBOSE, Group, Option
from mtsanalyze.support import values
from mtsanalyze.support.errors import MtsError, reason


def _parameter(option: Option) -> inspect.Parameter:
    def parsed(context: typer.Context, given: Any) -> Any:
        if given is None:
            return None
        origin = f"--{option.name}"
        source = context.get_parameter_source(option.key)
        if source and source.name == "DEFAULT_MAP":
            origin = context.obj[option.name].origin
        if option.repeatable:
            return [values.parsed(option.parse, text, origin) for text in given] or None
        return values.parsed(option.parse, given, origin)

    spelled = f"--{option.name}/--no-{option.name}" if option.negatable else f"--{option.name}"
    if option.metavar:
        kind: Any = list[str] if option.repeatable else str
        declared = typer.Option(spelled, metavar=option.metavar, help=option.help, callback=parsed)
    else:
        kind = bool
        declared = typer.Option(spelled, help=option.help, show_default=False)
    annotation = Annotated[kind | None, declared]
    return inspect.Parameter(option.key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def exactly(count: int, paths: list[str], what: str) -> list[str]:
    if len(paths) != count:
        raise MtsError(f"this command takes {what}, and was given {len(paths)}. See --help.")
    return paths


COMMANDS: dict[str, Callable[..., int | None]] = {}  # as typer calls them
OPTIONS: dict[str, list[Option]] = {}  # by command


def command(metavar: str, /, **members: Option | Group) -> Callable[[Callable[..., int | None]], None]:
    """The function gets the paths and a keyword for each member, and may return an exit code.

    The paths may be left out if `metavar` is in square brackets.
    """
    keywords = Group(dict, **members)

    def register(body: Callable[..., int | None]) -> None:
        def run(paths: list[str] | None, **given: Any) -> int | None:
            try:
                return body(paths or [], **keywords.value(given))
            except OSError as problem:  # typer would end a broken pipe with 1, which here means a regression
                place = f"{problem.filename}: " if problem.filename else ""
                raise MtsError(f"{place}{reason(problem)}. Check the path and the free space.") from None

        options = list(dict.fromkeys([*keywords.options(), VERBOSE]))
        argument = Annotated[list[str], typer.Argument(metavar=metavar)]
        default = None if metavar.startswith("[") else inspect.Parameter.empty
        paths = inspect.Parameter("paths", inspect.Parameter.KEYWORD_ONLY, default=default, annotation=argument)
        # Typer reads a command's options from its signature.
        parameters = [paths, *map(_parameter, options)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__doc__ = inspect.cleandoc(body.__doc__ or "").replace("\nExamples:", "\n\b\nExamples:")
        COMMANDS[body.__name__] = run
        OPTIONS[body.__name__] = options

    return register
