"""`python -m pavestream_service` is the `pavestream` command."""

from pavestream_service.cli.main import main

main(prog_name="pavestream")
