"""What mfsr is compared with."""
