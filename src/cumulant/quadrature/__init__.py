"""Sums and integrals over lines and boxes, on meshes that adapt to an integrand."""
