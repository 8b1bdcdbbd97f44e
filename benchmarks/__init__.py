"""Benchmarks. A regular package, so that an installed package of this name cannot shadow it."""
