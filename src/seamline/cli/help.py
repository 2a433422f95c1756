"""One style of help for every command: plain text, with arguments named as the manual names them."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup


def _placeholder(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def _option(option: Any) -> tuple[str, str]:
    names, words = ", ".join(sorted(option.opts, key=len)), option.help or ""
    if option.is_flag:
        return names, words
    if option.required:
        words += " Required."
    elif option.default is not None and "Default" not in words:
        words += f" Default: {option.default}."
    return f"{names} {_placeholder(option)}", words


def _sections(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            *(_placeholder(param) for param in self.params if isinstance(param, TyperArgument)),
            "[OPTIONS]",
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for param in self.get_params(ctx):
            if isinstance(param, TyperArgument):
                sections["Arguments"].append((_placeholder(param), param.help or ""))
            else:
                sections["Options"].append(_option(param))
        _sections(formatter, sections)


class _Group(TyperGroup):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["COMMAND", "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        width = max(map(len, self.commands))
        for name, command in self.commands.items():
            job = getattr(command, "rich_help_panel", None) or "Commands"
            sections[job].append((name.ljust(width), (command.help or "").partition("\n\n")[0]))
        _sections(formatter, sections | {"Options": list(map(_option, self.get_params(ctx)))})


class App(typer.Typer):
    """A command, or a group of them."""

    def __init__(self, help: str | None = None, epilog: str | None = None) -> None:
        super().__init__(
            cls=_Group,
            help=help,
            epilog=epilog,
            add_completion=False,
            no_args_is_help=True,
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
        )

    def command(self, name: str | None = None, *, job: str | None = None, **options: Any) -> Any:
        """`job` is the heading under which its group lists it."""
        options["cls"] = _Command
        return super().command(name, rich_help_panel=job, **options)
