"""Runs the Action. Start it with `python -I`, so that nothing in the workspace can be imported."""

import os
import sys

from reviewer.action import main

if __name__ == "__main__":
    sys.exit(main(os.environ))
