"""These modules turn the scanner's sample of writes into the `writers` of each cause."""
