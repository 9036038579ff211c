"""What we know of DeepSeek Harness: its files, their dialect and how it composes them."""
