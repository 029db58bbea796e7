"""The one convex problem: minimise A(θ) − θ·t + penalty(θ)."""
