"""The `covsim` command."""

from covsim.cli.entry import main
