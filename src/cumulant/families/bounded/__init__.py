"""Families on the circle, and families cut off at known ends."""
