"""What is wrong with a home. `validate` reports it all; `apply` refuses to add to it."""
