"""Readers of users' files. They know no problem, and each mistake they find names its file and line."""
