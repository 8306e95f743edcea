"""What Allot does, as typed functions. The command line and the Python API both call these."""
