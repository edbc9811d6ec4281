"""`python -m radiosift`."""

from radiosift.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
