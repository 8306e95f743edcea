"""`python -m src.train KEY=VALUE...` is `allot train KEY=VALUE...`, for use in a checkout."""

import sys

from allot.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
