"""The `tiepoint` command."""

import sys

from . import _native


def main() -> None:
    sys.exit(_native.main(["tiepoint", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
