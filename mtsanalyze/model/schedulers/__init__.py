"""A replica's coordinator, simulated. Each scheduler fills `settled[i + 1]`: when transactions 0 to i have all committed."""
