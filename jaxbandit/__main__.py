"""`python -m jaxbandit`."""

from jaxbandit.cli.main import main

if __name__ == "__main__":
    main()
