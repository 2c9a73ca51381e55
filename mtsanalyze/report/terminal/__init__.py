"""Each module's `render` yields what rich is to print."""
