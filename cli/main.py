"""The `shapestream` command. A command's module imports heavy libraries only when it runs."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib.metadata import version

from cyclopts import App, Parameter

from shapestream.cli.terminal import complain
from shapestream.common.errors import ShapestreamError

_COMMANDS = {
    "demo": ("demo.command:demo", "Watch a server recognize parts on a belt, then count cells."),
    "serve": ("serve:serve", "Run the gRPC server."),
    "enroll": ("enroll:enroll", "Add shapes from pictures, drawings, outlines or meshes."),
    "recognize": ("recognize:recognize", "Find enrolled shapes in pictures, video or 3D scans."),
    "similar": ("similar:similar", "Rank the catalog by likeness to a picture or a sketch."),
    "duplicates": ("similar:duplicates", "List the shapes that a camera may confuse."),
    "list": ("catalog:list_shapes", "List the enrolled shapes."),
    "get": ("catalog:get", "Print shapes as JSON Lines that `enroll` reads back."),
    "remove": ("catalog:remove", "Remove shapes."),
    "learn": ("templates:learn", "Learn a deformable template from a dozen pictures."),
    "detect": ("detect:detect", "Separate, count and measure a template's objects."),
    "templates": ("templates:templates", "List or remove learned templates."),
    "populations": ("populations:populations", "Store pictures' populations, and search by them."),
    "fit": ("polynomials:fit", "Fit an implicit polynomial to a curve or a surface."),
    "compare": ("polynomials:compare", "Measure how far two curves or surfaces differ."),
    "status": ("operations:status", "Say how a server and its actors are doing."),
    "scale": ("operations:scale", "Add fitting actors to a running server."),
    "backup": ("operations:backup", "Copy the catalog to one file, even while serving."),
    "restore": ("operations:restore", "Make the catalog equal to a backup, even while serving."),
    "board": ("calibrate:board", "Make a calibration board to print."),
    "calibrate": ("calibrate:calibrate", "Measure a plane from a photo of the board."),
}

app = App(
    name="shapestream",
    help="Show it a part once, and find it in live frames.",
    version=lambda: version("shapestream"),
    default_parameter=Parameter(negative=(), show_default=False),
)
for place, (name, (target, summary)) in enumerate(_COMMANDS.items()):
    app.command(f"shapestream.cli.{target}", name=name, help=summary, sort_key=place)


def main() -> None:
    # Parallel work is by frame and by actor. BLAS threads would only compete with it.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as errors
    # Full collections would take a fifth of a short command, walking what it has imported.
    gc.set_threshold(700, 10, 200)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (ShapestreamError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
