"""Tests. A regular package, so that the `tests` package that baycomp installs cannot shadow it."""
