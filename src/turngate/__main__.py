import os
import sys

# `python -m` puts the working folder first on the path. A sandboxed command can write there, and turngate imports
# as it goes, so it would run that code outside the sandbox.
if __spec__ and not sys.flags.safe_path and os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], "."):
    del sys.path[0]

from turngate.cli.main import main

raise SystemExit(main())
