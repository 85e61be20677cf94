"""The Typer commands: each passes its flags to the API, and prints the result."""
