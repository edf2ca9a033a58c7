"""How frames come from a scene: motion, PSF, the forward operator, and their estimation."""
