"""`shapestream learn` and `templates`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from shapestream.cli.options import OWN_CATALOG, Catalog
from shapestream.cli.terminal import plural, progress, report_removal, say, show, show_json
from shapestream.common.errors import BadInput
from shapestream.common.lessons import DEFAULT_STEPS

TemplateName = Annotated[str, Parameter(help="The name that `learn` gave it.")]

templates = App("templates", help="List or remove learned templates.")


def learn(
    template: str,
    /,
    *,
    images: Path | None = None,
    masks: Path | None = None,
    outline: Path | None = None,
    replace: bool = False,
    steps: int = DEFAULT_STEPS,
    catalog: Catalog = OWN_CATALOG,
) -> None:
    """Learn a deformable template, for `detect`, from about a dozen pictures.

    Parameters
    ----------
    template
        The name to give it.
    images
        A folder of pictures.
    masks
        A folder of label masks, named like the pictures. Without it, the objects that stand apart
        are the examples.
    outline
        In place of pictures: a picture, DXF, SVG or JSON Lines file of one object.
    replace
        Overwrite a template of the same name, and remove its stored populations.
    steps
        How long the objects' look is trained. Default: 1400.
    """
    with catalog.open() as recognizer:
        if images and not outline:
            with progress(f"Learning {template}", 100) as advance:
                entry = recognizer.templates.learn(
                    template,
                    images,
                    masks,
                    replace=replace,
                    steps=steps,
                    progress=lambda step: advance(round(100 * step.done), step.stage),
                )
        elif outline and not (images or masks):
            entry = recognizer.templates.learn_outline(template, outline, replace=replace)
        else:
            raise BadInput("give either --images, with or without --masks, or --outline")
    examples = plural(entry.examples, "object")
    say(f"Learned {entry.name} from {examples}. Its parameters: {', '.join(entry.parameters)}")


@templates.command(name="list")
def list_templates(*, json: bool = False, catalog: Catalog = OWN_CATALOG) -> None:
    """List the learned templates.

    Parameters
    ----------
    json
        Print a line of JSON a template.
    """
    with catalog.open() as recognizer:
        entries = recognizer.templates.list()
    if entries and not json:
        show(f"{'name':24} {'examples':>8} {'populations':>11}  parameters")
    for each in entries:
        if json:
            show_json(vars(each))
        else:
            parameters = " ".join(each.parameters)
            show(f"{each.name:24} {each.examples:8} {each.populations:11}  {parameters}")
    if not json:
        say(plural(len(entries), "template"))


@templates.command
def remove(
    names: Annotated[list[str], Parameter(name="TEMPLATE")], /, *, catalog: Catalog = OWN_CATALOG
) -> int:
    """Remove templates, with their stored populations.

    Parameters
    ----------
    names
        The templates' names.
    """
    with catalog.open() as recognizer:
        return report_removal("template", names, recognizer.templates.remove(*names))
