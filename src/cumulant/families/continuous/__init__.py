"""Families of one continuous variable."""

lazy from cumulant.families.continuous.exponential import Exponential
lazy from cumulant.families.continuous.gamma import Gamma
lazy from cumulant.families.continuous.normal import Normal

__all__ = ["Exponential", "Gamma", "Normal"]
