"""Rows a second through `lsmkv import`, for five short columns in CSV and in JSON Lines.

The time runs from opening a new database to closing it, a flush included. No peer takes part.
"""

import csv
import json
import shutil
from pathlib import Path
from time import perf_counter

import lsmkv
from bench.harness import Run, Suite, check, quieten
from bench.results import OURS, Goal
from bench.workloads.data import hex_id, scatter
from lsmkv._transfer import import_file

COLUMNS = ("id", "name", "city", "born", "balance")
CITIES = ("Lagos", "Lima", "Oslo", "Osaka", "Pune", "Quito", "Riga")


def record(number: int) -> dict[str, str]:
    dice = scatter(number)
    born = f"{1940 + dice % 70}-{1 + dice % 12:02}-{1 + dice % 28:02}"
    values = (hex_id(number).decode(), f"user{number}", CITIES[dice % 7], born, str(dice % 99_991))
    return dict(zip(COLUMNS, values))


def save(records: list[dict[str, str]], path: Path) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(records)
        else:
            file.writelines(json.dumps(one) + "\n" for one in records)


def measure(run: Run) -> None:
    records = list(map(record, range(run.scaled(300_000, least=100))))
    expected = sorted(
        (one["id"].encode(), {f"a:{name}".encode(): one[name].encode() for name in COLUMNS[1:]})
        for one in records
    )
    for name in filter(run.wants, ("csv", "jsonl")):
        run.step(name)
        path, folder = run.folder / f"people.{name}", run.folder / OURS
        save(records, path)
        for _ in range(run.rounds):
            quieten()
            start = perf_counter()
            with lsmkv.open(folder) as db:
                import_file(db, "people", path)
                db.table("people").flush()
            run.record(name, OURS, "per second", len(records) / (perf_counter() - start))
            with lsmkv.open(folder) as db:
                check(f"{OURS}, {name}", list(db.table("people").scan()), expected)
            shutil.rmtree(folder)


SUITE = Suite(
    workloads={"people": measure},
    peers=(OURS,),
    goals=[Goal("floor", "people", "csv", "at least", 100_000)],
)
