"""Turning a function and its options into a typer command."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtsanalyze.cli.options import VERBOSE, Option

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given

app = typer.Typer(
    rich_markup_mode=None, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
OPTIONS: dict[str, tuple[Option, ...]] = {}  # by command

Body = Callable[[list[str], "Given"], int | None]


def command(metavar: str, *options: Option) -> Callable[[Body], Body]:
    """The function gets the arguments and the options' values, and may return an exit code."""

    def register(body: Body) -> Body:
        taken = OPTIONS[body.__name__] = (*options, VERBOSE)

        def run(arguments: list[str], **flags: Any) -> None:
            from mtsanalyze.cli.given import Given

            known = {option.name for each in OPTIONS.values() for option in each}
            raise typer.Exit(body(arguments, Given(taken, flags, known)) or 0)

        paths = inspect.Parameter(
            "arguments",
            inspect.Parameter.KEYWORD_ONLY,
            annotation=Annotated[list[str], typer.Argument(metavar=metavar)],
        )
        parameters = [paths, *map(_parameter, taken)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        _PENDING[body.__name__] = run, inspect.cleandoc(body.__doc__ or "").replace("\nExamples:", "\n\b\nExamples:")
        return body

    return register


_PENDING: dict[str, tuple[Callable[..., None], str]] = {}


def register_commands(chosen: str | None) -> None:
    """Typer spends a millisecond on each option, so only the chosen command gets its own; None is for all."""
    app.registered_commands.clear()
    for name, (run, help) in _PENDING.items():
        app.command(name, help=help, short_help=help.partition("\n")[0])(
            run if chosen in (None, name) else lambda: None
        )


def _parameter(option: Option) -> inspect.Parameter:
    spelled = f"--{option.name}" + f"/--no-{option.name}" * option.negatable
    kind: Any = list[str] | None if option.repeatable else str | None if option.metavar else bool | None
    declared = typer.Option(spelled, metavar=option.metavar or None, help=option.help, show_default=False)
    return inspect.Parameter(
        option.name.replace("-", "_"),
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind, declared],
    )
