"""However a program ends normally, its database is closed for it, after its own last word."""

import subprocess
import sys
import textwrap

import pytest

import lsmkv

PRELUDE = """
    import atexit, multiprocessing, sys, threading

    def opened():
        import lsmkv
        return lsmkv.open(sys.argv[1], durability="skip_wal").create_table("t", ["a"])

    def last_word(table=None):
        (table or opened()).put("last", {"a:x": "1"})

    def awaited_last_word(table):
        import asyncio, lsmkv.aio
        twin = lsmkv.aio.Table(table)
        asyncio.run(twin.get("first"))
        atexit.register(lambda: asyncio.run(twin.put("last", {"a:x": "1"})))

    def in_a_thread(table):
        threading.main_thread().join()
        last_word(table)

    def worker():
        threading.Thread(target=in_a_thread, args=[opened()]).start()
        sys.exit(0)

    def late_worker():
        threading.Thread(target=in_a_thread, args=[None]).start()

    def child(method, target=worker):
        multiprocessing.get_context(method).Process(target=target).start()

    if __name__ == "__main__":
"""
ENDINGS = {
    "a hook older than the import": "atexit.register(lambda: last_word(t)); t = opened()",
    "a hook that imports and opens": "atexit.register(last_word)",
    "a hook that awaits": "awaited_last_word(opened())",
    "an uncaught error": "last_word(); 1 / 0",
    "a child's thread that opens after the target": "child('fork', late_worker)",
    **{f"a child by {way}": f"child({way!r})" for way in ("fork", "forkserver", "spawn")},
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_last_write_is_kept(ending, tmp_path):
    program = tmp_path / "program.py"
    program.write_text(f"{textwrap.dedent(PRELUDE)}    {ENDINGS[ending]}\n")
    command = [sys.executable, program, tmp_path / "db"]
    errors = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    assert not errors or errors.endswith("division by zero\n")
    with lsmkv.open(tmp_path / "db") as db:
        assert db.table("t").get("last") == {b"a:x": b"1"}
