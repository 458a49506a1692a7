"""Saves columns of the nycflights13 table (CC0) as .npy files: extract.py FOLDER.

Each file has one element for each of the 336,776 flights, in the table's order:

    dep_time, dep_delay, arr_delay, air_time   float32, with NaN for NA
    day (of the year, from 0), hour            int32
    origin, dest, carrier, tailnum             int32, a line of NAME.txt counted from 0
"""

import csv
import datetime
import importlib.metadata
import io
import sys
import zipfile
from pathlib import Path

import numpy as np


def read_columns() -> dict[str, tuple[str, ...]]:
    # Importing the package needs pandas and an old setuptools, so only its file is used.
    package = importlib.metadata.distribution("nycflights13")
    path = str(package.locate_file("nycflights13/data/flights.csv.zip"))
    with zipfile.ZipFile(path) as archive, archive.open("flights.csv") as file:
        rows = csv.reader(io.TextIOWrapper(file, encoding="utf-8", newline=""))
        return {column[0]: column[1:] for column in zip(*rows, strict=True)}


def main(folder: Path) -> None:
    columns = read_columns()
    folder.mkdir(parents=True, exist_ok=True)

    for name in ("dep_time", "dep_delay", "arr_delay", "air_time"):
        numbers = [np.nan if text == "NA" else float(text) for text in columns[name]]
        np.save(folder / name, np.array(numbers, np.float32))

    new_year = datetime.date(2013, 1, 1)
    dates = zip(columns["month"], columns["day"], strict=True)
    days = [(datetime.date(2013, int(month), int(day)) - new_year).days for month, day in dates]
    np.save(folder / "day", np.array(days, np.int32))
    np.save(folder / "hour", np.array(columns["hour"], np.int32))

    for name in ("origin", "dest", "carrier", "tailnum"):
        labels, ids = np.unique(columns[name], return_inverse=True)
        np.save(folder / name, ids.astype(np.int32))
        (folder / f"{name}.txt").write_text("".join(f"{label}\n" for label in labels))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
