"""A file that is being written is never taken for a settled one."""

import os
import threading
import time

import pytest

from ingress.config.watched import Unsettled, Watched
from ingress.platform import clock


@pytest.fixture
def path(tmp_path):
    return write_long_ago(tmp_path / "access.toml", "whole")


@pytest.fixture
def steady(monkeypatch):
    seconds = [0]
    monkeypatch.setattr(clock, "steady", lambda: seconds[0])
    return seconds


def write_long_ago(path, text):
    path.write_text(text)
    os.utime(path, (1, 1))
    return path


def watch(path):
    return Watched(path, path.name, bytes)


def test_a_file_that_was_emptied_is_waited_for_although_its_time_is_still_old(path, steady):
    watched = watch(path)
    assert watched.settled() == b"whole"
    write_long_ago(path, "")
    with pytest.raises(Unsettled):
        watched.settled()
    steady[0] += 1
    assert watched.settled() == b""


def test_a_file_that_has_long_been_empty_is_believed_at_once(path):
    assert watch(write_long_ago(path, "")).settled() == b""


def test_a_new_process_does_not_believe_a_file_that_is_being_truncated(path):
    def truncate(file):
        time.sleep(0.001)
        file.truncate(0)

    for _ in range(20):
        with write_long_ago(path, "whole" * 1000).open("r+") as file:
            # Blocks that are on the disk take longer to free, which widens the gap.
            os.fsync(file.fileno())
            (writer := threading.Thread(target=truncate, args=(file,))).start()
            with pytest.raises(Unsettled):
                while True:
                    assert watch(path).settled()
            writer.join()


def test_a_reader_that_is_held_up_does_not_believe_what_it_read_before(path, steady, monkeypatch):
    path.write_text("half")
    watched = watch(path)
    read = watched._read

    def read_and_stall():
        reading = read()
        steady[0] += 5
        return reading

    monkeypatch.setattr(watched, "_read", read_and_stall)
    with pytest.raises(Unsettled):
        watched.settled()


def test_the_same_half_of_a_later_edit_is_waited_for_again(path, steady):
    path.write_text("half")
    watched = watch(path)
    watched.latest()
    steady[0] += 60
    path.with_name("draft").write_text("half")
    path.with_name("draft").replace(path)
    with pytest.raises(Unsettled):
        watched.settled()
