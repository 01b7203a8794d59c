"""Jupyter notebooks and encoded data for tests."""

import base64
import json
import random


def encoded(size, seed=0):
    """`size` characters of base64."""
    return base64.b64encode(random.Random(seed).randbytes(size * 3 // 4)).decode()


def plot(size=2000, seed=0):
    return {"data": {"image/png": encoded(size, seed)}, "metadata": {}, "output_type": "display_data"}


def printed(text):
    return {"name": "stdout", "output_type": "stream", "text": text.splitlines(keepends=True)}


def cell(source, *outputs, kind="code", **fields):
    ran = {"execution_count": 1, "outputs": list(outputs)} if kind == "code" else {}
    return {"cell_type": kind, "metadata": {}, **ran, "source": source.splitlines(keepends=True)} | fields


def notebook(*cells, indent=1, **metadata):
    document = {"cells": list(cells), "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=indent) + "\n"


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1
