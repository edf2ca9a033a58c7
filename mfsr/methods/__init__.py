"""The reconstruction methods, each written once for both devices."""
