"""`covsim.run` from Python."""

from helpers import run


def test_python_writes_no_file_without_out(here):
    run()
    assert not list(here.iterdir())
