"""The simulator as a process of its own, so that benchmarks do not count its time or memory."""

import json
import sys
from pathlib import Path

import click

from corellium_sim import Synthetic, Tenant, serve
from corellium_sim.faults import Kind
from corellium_sim.world import PRESETS

BIG_FILE = "/data/local/tmp/big.bin"
_RANDOM_FAULTS: tuple[Kind, ...] = ("html", "rate_limit", "drop", "cut", "latency")


@click.command()
@click.option("--delays", type=click.Choice(list(PRESETS)), default="brief", help="How long devices take.")
@click.option("--latency-ms", type=click.FloatRange(0), default=0, help="Added to every request.")
@click.option("--fleet", type=click.IntRange(0), default=0, help="More devices in the first project.")
@click.option("--big-file-mb", type=click.IntRange(0), default=0, help=f"Size of {BIG_FILE} on android-lab.")
@click.option("--fault-rate", type=click.FloatRange(0, 1), default=0, help="Share of requests to spoil.")
@click.option("--seed", type=int, default=0, help="Decides the ids and the faults.")
@click.option("--openapi", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="To serve.")
@click.option("--tls/--no-tls", default=True)
def main(
    delays: str,
    latency_ms: float,
    fleet: int,
    big_file_mb: int,
    fault_rate: float,
    seed: int,
    openapi: Path | None,
    tls: bool,
) -> None:
    """Serve a simulated tenant, print its address as one JSON line, and exit when stdin closes."""
    tenant = Tenant(delays=delays, seed=seed, openapi=openapi)
    tenant.latency = latency_ms / 1000
    tenant.add_fleet(fleet)
    if big_file_mb:
        tenant.device("android-lab").guest.files.write(BIG_FILE, Synthetic(big_file_mb << 20))
    for kind in _RANDOM_FAULTS if fault_rate else ():
        seconds = 0.05 if kind == "latency" else 0
        tenant.faults.add("*", kind, rate=fault_rate / len(_RANDOM_FAULTS), seconds=seconds)
    with serve(tenant, tls) as simulator:
        ca_bundle = simulator.ca_bundle and str(simulator.ca_bundle)
        click.echo(json.dumps({"origin": simulator.origin, "token": simulator.token, "ca_bundle": ca_bundle}))
        sys.stdin.read()


if __name__ == "__main__":
    main()
