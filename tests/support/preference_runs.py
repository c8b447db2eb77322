"""Runs `ppo-smoke` on the tiny model, with pairs that it can learn: vowels beat consonants, whatever the length."""

import csv
import json
import random
import re

from sayable.cli import main

VOWELS = f"{__name__}:vowels"


def vowels(attempts):
    return [len(re.findall("(?i)[aeiou]", attempt.text)) / 4 for attempt in attempts]


def vowel_pairs(count, **fields):
    chance = random.Random(0)

    def word(letters):
        return "".join(chance.choices(letters, k=chance.randint(3, 8)))

    rows = [{"prompt": f"Tip {n}?", "chosen": word("aeiouAEIOU"), "rejected": word("bcdfgKLM")} for n in range(count)]
    return [row | {"labelled_by": "rule (vowels)", **fields} for row in rows]


def arguments(model, out, rows, *changes):
    data = out.with_name("rows.jsonl")
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = [f"model={model}", f"data={data}", "held_out=0", "sample=false", "ppo.max_tokens=8"]
    settings += [f"ppo.reward={VOWELS}", "reward-model.learning_rate=0.01", *changes]
    return ["train", "ppo-smoke", "--out", str(out), *(f"--set={setting}" for setting in settings)]


def train(model, out, rows, *changes):
    return main(arguments(model, out, rows, *changes))


def curve(out, label):
    with (out / "stages" / "ppo" / "steps.csv").open() as file:
        return [float(row[label]) for row in csv.DictReader(file)]
