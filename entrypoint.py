"""Runs the Action. Start it with `python -I`, so that nothing in the workspace can be imported."""

import gc
import os
import sys

if __name__ == "__main__":
    # Start-up makes long-lived objects and no garbage, and nothing needs collecting at exit.
    gc.set_threshold(1_000_000)
    from reviewer.action import main

    code = main(os.environ)
    gc.freeze()
    sys.exit(code)
