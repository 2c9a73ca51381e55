"""A replica, simulated. Each scheduler fills `settled[i]`: when the first i transactions have committed."""
