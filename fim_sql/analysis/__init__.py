"""What is asked of a finished run, one question a file."""
