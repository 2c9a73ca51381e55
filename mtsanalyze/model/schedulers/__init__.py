"""A replica's coordinator, simulated. Each fills `settled[i]`: when the first i transactions have committed."""
