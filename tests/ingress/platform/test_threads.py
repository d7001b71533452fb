"""What the standard executor cannot do: let idle threads end, and exit while a call is stuck."""

import asyncio
import os
import subprocess
import sys
import threading

import pytest

from ingress.platform import threads
from tests.service import ROOT, wait_for


def test_no_call_of_a_burst_waits_for_another_and_its_threads_then_end(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.05, raising=False)
    together, used = threading.Barrier(2000, timeout=60), set()

    def meet():
        used.add(threading.current_thread())
        together.wait()

    async def burst():
        await asyncio.gather(*(threads.run_in_thread(meet) for _ in range(together.parties)))

    asyncio.run(burst())
    assert len(used) == together.parties
    wait_for(lambda: not any(thread.is_alive() for thread in used), 15)


def test_no_call_is_lost_to_a_thread_that_is_just_ending(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.00001, raising=False)

    async def calls():
        return [await asyncio.wait_for(threads.run_in_thread(abs, -n), 30) for n in range(2000)]

    assert asyncio.run(calls()) == list(range(2000))


@pytest.mark.parametrize(
    ("given", "expected"), [(os.SCHED_OTHER, os.SCHED_BATCH), (os.SCHED_IDLE, os.SCHED_IDLE)]
)
def test_threads_do_not_preempt_and_an_operators_policy_is_kept(tmp_path, given, expected):
    program = f"""
import asyncio, os
from ingress.platform.threads import run_in_thread

async def main():
    os.sched_setscheduler(0, {given}, os.sched_param(0))
    print(await run_in_thread(os.sched_getscheduler, 0), os.sched_getscheduler(0))

asyncio.run(main())
"""
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    said = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert said == f"{expected} {given}\n"


def test_a_stuck_call_does_not_keep_a_process_from_exiting(tmp_path):
    program = """
import asyncio, threading
from ingress.platform.threads import run_in_thread
async def main():
    run_in_thread(threading.Event().wait)
    await run_in_thread(int)
asyncio.run(main())
"""
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-c", program], env=environment, timeout=60).returncode == 0
