"""Results and unfinished work to and from disk, safely."""
