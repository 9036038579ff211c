"""Help with writing playbooks: capture, render, the reference pages and the schemas."""
