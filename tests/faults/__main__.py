"""`python -m tests.faults`: the fault run, at any size. Exits with 1 if a promise was broken."""

import json
import shutil
import tempfile
import time
from pathlib import Path

import click

from tests.faults.run import fault_run


@click.command()
@click.option("--faults", default=200, show_default=True)
@click.option("--events", default=1_000_000, show_default=True, help="Valid writes to send.")
@click.option("--cluster", is_flag=True, help="Use three brokers and a Redis Cluster.")
@click.option("--seed", default=1, show_default=True)
@click.option("--gap", default=0.5, show_default=True, help="Mean seconds between faults.")
def main(**options):
    folder, began = Path(tempfile.mkdtemp(prefix="recallstream-faults-")), time.monotonic()

    def log(text):
        click.echo(f"{time.monotonic() - began:5.0f} s  {text}", err=True)

    log(f"Logs are in {folder}, and stay there if the run fails")
    done, failures = fault_run(folder, log=log, **options)
    seconds = round(time.monotonic() - began)
    click.echo(json.dumps({"seconds": seconds, "done": done, "failures": failures}, indent=2))
    if any(failures.values()):
        raise SystemExit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
