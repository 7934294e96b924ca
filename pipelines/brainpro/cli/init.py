"""`brainpro init`: the files that Dagster's own commands look for."""

from pathlib import Path
from textwrap import indent

import click

from brainpro.project import PROJECT_FILES

PLACES = {
    "env": ".env",
    "dagster.yaml": ".dagster/dagster.yaml",
    "workspace.yaml": "workspace.yaml",
    "gitignore": ".gitignore",
}


@click.command("init")
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
def command(folder: Path) -> None:
    """Make DIR a project, in which Dagster's own commands work too. Overwrites nothing."""
    click.echo(init(folder))


def init(folder: Path) -> str:
    lines = []
    for name, place in PLACES.items():
        file, text = folder / place, (PROJECT_FILES / name).read_text()
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            lines.append(f"Wrote {file}")
        elif {*text.splitlines()} <= {*file.read_text(errors="replace").splitlines()}:
            lines.append(f"Kept {file}")
        else:
            lines += [f"Kept {file}. See that it has this:", indent(text.rstrip(), "    ")]
    for kind in ("datasets", "benchmarks", "profiles"):
        (folder / "configs" / kind).mkdir(parents=True, exist_ok=True)
    lines.append("\nThere, try `brainpro run`, `dagster job launch -j pretrain` or `brainpro ui`.")
    return "\n".join(lines)
