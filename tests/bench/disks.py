"""The two disks that systems run on: this machine's, and the same with slower syncs."""

import subprocess
from pathlib import Path

DISKS = ("local", "slow")


def environment(disk, scratch):
    """What a process needs in its environment to be on that disk."""
    if disk == "local":
        return {}
    shim = scratch / "slow_disk.so"
    if not shim.exists():
        source = Path(__file__).with_name("slow_disk.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", shim, source], check=True)
    return {"LD_PRELOAD": str(shim)}
