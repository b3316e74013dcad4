"""`python -m bandax` is the `bandax` command."""

from bandax.study.cli import main

if __name__ == "__main__":
    main()
