"""Allot beside other libraries: `make bench`. docs/performance.md has the method."""
