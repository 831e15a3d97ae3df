"""The command line: arguments, output and exit codes over the api."""
