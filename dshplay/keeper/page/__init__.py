"""What the page is told. It gets values, and makes its own sentences of them; times are in milliseconds."""
