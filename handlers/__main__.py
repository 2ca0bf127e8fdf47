"""`python -m handlers` is the `runcompare` command for a checkout that is not installed."""

from handlers.cli.main import main

if __name__ == "__main__":
    main()
