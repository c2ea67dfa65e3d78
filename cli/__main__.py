"""`python -m shapestream.cli`, for where the command is not on the PATH."""

from shapestream.cli.main import main

main()
