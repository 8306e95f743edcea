"""Allot trains policies that hand out scarce things. Importing it registers its problems with Gymnasium."""

from allot.problems.registration import register

register()
