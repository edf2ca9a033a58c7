"""How sharp an output is meant to be."""

APERTURE = 0.3
"""The Gaussian, in output pixels, under which the scene becomes the truth. A `psf` is the blur beyond this."""
