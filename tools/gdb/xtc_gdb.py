"""libxtc's commands for gdb. Load them with `source xtc_gdb.py`, and see `help user-defined`."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from xtcgdb import commands

commands.register()
