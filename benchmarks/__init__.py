"""Measurements on loopback. `docs/speed.md` gives the figures and the method."""
