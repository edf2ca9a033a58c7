"""Generated scenes, simulated acquisitions, and scores against their truth."""
