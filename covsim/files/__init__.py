"""Reading users' tables as they really save them. Whatever could be misread is refused."""

from covsim.files.table import Reading, ReadTable, column_names, read_table
