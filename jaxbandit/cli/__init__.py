"""The command line: flags and study files to library calls."""
