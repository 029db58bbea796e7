"""Families of one continuous variable."""
