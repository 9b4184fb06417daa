"""This is the one dispatcher: the shell, `/team`, a model's tools and `team top` all run their commands through it."""

from collections.abc import Callable, Sequence

from teammates.commands import handlers
from teammates.commands.context import Binding, Context, Handler, Output
from teammates.commands.short_ids import with_whole_ids
from teammates.commands.spec import Call, Command, Help
from teammates.protocol.errors import TeamError, Usage


def run(
    call: Call | Help,
    ctx: Context,
    bindings: Sequence[Binding] = (),
    show: Callable[[Output], object] | None = None,
) -> Output:
    """Run a command, finish its output, and close the context.

    `bindings` find the handlers that are in layers above this one. A surface that prints passes `show`, so that mail
    counts as seen only once it has been printed. The others take the output that is returned.
    """
    try:
        if isinstance(call, Help):
            output = _help(call, ctx)
        else:
            output = find_handler(call.command, bindings)(ctx, **with_whole_ids(call, ctx).arguments)
        if isinstance(output.text, str):
            output = output._replace(text=ctx.shortened(output.text))
        if show:
            show(output)
        output.printed()
        return output
    except TeamError as error:
        error.message = ctx.shortened(error.message)
        raise
    finally:
        ctx.close()


def find_handler(command: Command, bindings: Sequence[Binding] = ()) -> Handler:
    """A surface's own bindings are asked first, so that it can have its own way of running a common command."""
    for binding in (*bindings, handlers.handler_of):
        handler = binding(command)
        if handler:
            return handler
    raise Usage("usage", f"{command.name} cannot be run from here.")


def _help(wanted: Help, ctx: Context) -> Output:
    from teammates.commands import reference

    if wanted.command:
        text = reference.help_of(wanted.command, ctx.surface)
    else:
        text = reference.overview(ctx.surface, everything=not wanted.short)
    return Output(None, text.split("\n"))
