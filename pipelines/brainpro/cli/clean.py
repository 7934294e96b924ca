"""`brainpro clean`: show what can go, and free it when asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from brainpro.artifacts import Workspace
from brainpro.artifacts.inventory import Item, descends_from, inventory_of, models_named
from brainpro.artifacts.locks import alone
from brainpro.errors import abbreviate
from brainpro.text import plain_table, printable, size_in_words

if TYPE_CHECKING:
    from brainpro.stages.cleanup import Garbage


@click.command("clean")
@click.argument("named", metavar="[MODEL]...", nargs=-1)
@click.option("--finetuned", is_flag=True, help="Also the models fine-tuned from the named ones.")
@click.option("--yes", is_flag=True, help="Remove what is listed. Without it, nothing is.")
def command(named: tuple[str, ...], finetuned: bool, yes: bool) -> None:
    """Show what nothing refers to any more, and with --yes free it.

    Raw files are never touched. A trained model goes only if it is named, by its folder or by the
    start of its fingerprint.
    """
    if finetuned and not named:
        raise click.UsageError("--finetuned needs the pretrained MODEL that they start from.")
    workspace = Workspace.from_environment()
    click.echo(clean(workspace, Path.cwd().resolve(), named, finetuned, yes))


def clean(
    workspace: Workspace, project: Path, models: Sequence[str], finetuned: bool, remove: bool
) -> str:
    """List what nothing refers to, free it if `remove` is set, and return the text to show."""
    from brainpro.stages.cleanup import garbage_of

    # Looking needs no lock, so it also works on a disk that is full.
    with alone(workspace) if remove and workspace.home.exists() else nullcontext():
        items = inventory_of(workspace)
        named = models_named(items, models)
        if finetuned:
            names = {each.name for each in named}
            named += [e for e in items.values() if e.is_model and descends_from(items, e, names)]
        garbage = garbage_of(workspace, project, items, named)
        text = "\n".join(_lines(workspace, garbage, remove))
        if remove:
            for folder in garbage.remove():
                text += f"\nKept: the files that you made or changed, in {folder}."
    return text


def _heading(item: Item) -> str:
    if item.is_model:
        return f"the model {item.name}"
    return "left by failed runs" if item.is_left_over else "/".join(item.name.split("/")[:-1][:2])


def _lines(workspace: Workspace, garbage: "Garbage", removed: bool) -> Iterator[str]:
    sizes = defaultdict(list)
    for item in garbage.items:
        sizes[_heading(item)].append(item.size())
    if sizes:
        rows = [[key, f"{len(each):,}", size_in_words(sum(each))] for key, each in sizes.items()]
        yield plain_table([["Unused", "Folders", "Size"], *rows]) + "\n"
    for dataset, names in garbage.gone.items() if sizes else ():
        yield printable(f"The files have gone of {abbreviate(sorted(names), most=3)} in {dataset}.")
    for name, profiles in sorted(garbage.users.items()):
        if users := abbreviate(profiles):
            yield f"Profile {users} uses {name}, and its next run may train it again."
    if unused := garbage.unused_models:
        size = size_in_words(sum(each.size() for each in unused))
        yield (
            f"Kept: {len(unused):,} earlier or unfinished models ({size}). `brainpro models --all` "
            "lists them, and `brainpro clean MODEL` removes one."
        )
    for profile in garbage.unread_profiles:
        yield (
            f"Kept: all of profile {profile}, which was not last run from here or cannot be "
            f"loaded. If it is gone for good, delete {workspace.home / 'latest' / profile}."
        )
    total = size_in_words(sum(map(sum, sizes.values())))
    if not sizes:
        yield f"Nothing to free in {workspace.home}."
    elif removed:
        yield f"Freed {total} in {workspace.home}."
    else:
        yield f"Nothing was removed. With --yes, this frees {total} in {workspace.home}."
