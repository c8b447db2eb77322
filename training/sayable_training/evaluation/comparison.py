"""Asks every model the same prompts, measures the replies, and writes the report."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import sayable
from sayable.errors import SayableError
from sayable.grammar import MissingParser
from sayable_training.adapter_folder import read_labels
from sayable_training.data import Example, with_system_prompt
from sayable_training.data.example import digest
from sayable_training.evaluation.behaviour import CHECKS, Check
from sayable_training.evaluation.columns import COLUMNS, Column, Sample
from sayable_training.evaluation.files import write_report
from sayable_training.evaluation.intervals import difference, estimate
from sayable_training.evaluation.prompts import PLAIN_SYSTEM_PROMPT, SPEECH_GUIDANCE, choose_prompts
from sayable_training.evaluation.report import BASE, PROMPTED, Exchange, Measure, Report, Result, ScoredReply
from sayable_training.evaluation.verdict import caveats, judge
from sayable_training.memo import Memo, cache_file
from sayable_training.progress import Progress
from sayable_training.responders import LocalAdapter, LocalBase, Responder, Sampling, ask


@dataclass(frozen=True)
class Settings:
    limit: int = 300  # the most prompts to ask
    checks: int = 200  # probes for each behaviour check
    temperature: float = 0.7
    max_tokens: int = 256
    seed: int = 0
    system_prompt: str = PLAIN_SYSTEM_PROMPT  # for prompts that have none
    guidance: str = SPEECH_GUIDANCE  # what the prompted base is told; empty leaves that model out
    skip: tuple[str, ...] = ()  # names of slow columns to leave out

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, self.max_tokens, self.seed)


def evaluate(
    base: str,
    adapters: Mapping[str, Path],
    examples: Sequence[Example],
    out: Path | None = None,
    settings: Settings | None = None,
) -> Report:
    """Compare local adapters with their base. With `out`, write report.json and report.html there, over any older."""
    model = LocalBase(base)
    local = {name: LocalAdapter(model, Path(folder)) for name, folder in adapters.items()}
    for adapter in local.values():
        adapter.check_fit()
    notes = [f"{name}: {line}" for name, folder in adapters.items() for line in read_labels(Path(folder))]
    return compare(base, model, local, examples, out, settings, notes)


def compare(
    base_name: str,
    base: Responder,
    adapters: Mapping[str, Responder],
    examples: Sequence[Example],
    out: Path | None = None,
    settings: Settings | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`evaluate` for any models, such as those behind a URL."""
    settings = settings or Settings()
    if taken := adapters.keys() & {BASE, PROMPTED}:
        raise SayableError(f"the report keeps the name `{taken.pop()}` for itself. Name the adapter with NAME=DIR.")
    prompts = choose_prompts(examples, settings.limit, settings.system_prompt)
    if not prompts:
        raise SayableError("there are no prompts to evaluate on.")

    run = _Run(settings, Memo(cache_file()))
    run.notes += notes
    samples = {BASE: run.sample(BASE, base, prompts)}
    if settings.guidance:
        samples[PROMPTED] = run.sample(PROMPTED, base, prompts, settings.guidance)
    samples |= {name: run.sample(name, adapter, prompts) for name, adapter in adapters.items()}
    # With no adapter there is nothing that could have lost a behaviour.
    checked = [e for check in CHECKS if adapters for e in run.check(check, {BASE: base, **adapters})]
    report = _summarise(base_name, list(samples), run.measure(samples) + checked, run)
    if out is not None:
        write_report(report, out)
    return report


class _Run:
    def __init__(self, settings: Settings, memo: Memo) -> None:
        self.settings, self._memo = settings, memo
        self.notes: list[str] = []

    def sample(self, name: str, model: Responder, examples: Sequence[Example], guidance: str = "") -> list[Sample]:
        prompts = [with_system_prompt(e.prompt, guidance) if guidance else e.prompt for e in examples]
        answers = ask(model, prompts, self.settings.sampling, self._memo, f"Replies from {name}")
        return [Sample(e, text, cut, sayable.score(text)) for e, (text, cut) in zip(examples, answers, strict=True)]

    def check(self, check: Check, models: Mapping[str, Responder]) -> list[Exchange]:
        key, probes = check.measure.key, check.probes(self.settings.checks)
        sampling = dataclasses.replace(self.settings.sampling, max_tokens=check.max_tokens)
        exchanges = [Exchange(probe.prompt, None, {}, key) for probe in probes]
        for name, model in models.items():
            label = f"{check.measure.title}, {name}"
            answers = ask(model, [probe.prompt for probe in probes], sampling, self._memo, label)
            for exchange, probe, answer in zip(exchanges, probes, answers, strict=True):
                exchange.replies[name] = ScoredReply(answer.text, {key: float(probe.passes(answer.text))})
        return exchanges

    def measure(self, samples: Mapping[str, list[Sample]]) -> list[Exchange]:
        scored = {name: [ScoredReply(sample.text, {}) for sample in own] for name, own in samples.items()}
        pairs = [pair for name in samples for pair in zip(samples[name], scored[name], strict=True)]
        for column in (column for column in COLUMNS if column.slow not in self.settings.skip):
            wanted = [(sample, reply) for sample, reply in pairs if column.applies(sample.example)]
            try:
                values = self._values(column, [sample for sample, _ in wanted])
            except MissingParser as error:
                note = f"Dependency depth and the measures of tone are left out: {error}"
                self.notes += [note] * (note not in self.notes)
                continue
            for (_, reply), value in zip(wanted, values, strict=True):
                if value is not None:
                    reply.values[column.measure.key] = float(value)
        return [
            Exchange(sample.example.prompt, sample.example.reference, {name: scored[name][row] for name in scored})
            for row, sample in enumerate(samples[BASE])
        ]

    def _values(self, column: Column, samples: list[Sample]) -> list[float | None]:
        if not column.slow:
            return list(column.values(samples))

        def make(missing: list[int]) -> Iterator[tuple[int, float | None]]:
            with Progress(column.measure.title, len(missing)) as progress:
                for place, value in enumerate(column.values([samples[index] for index in missing])):
                    yield place, value
                    progress.advance()

        return self._memo.each([digest(column.measure.key, s.text, s.example.reference) for s in samples], make)


def _summarise(base_name: str, names: list[str], exchanges: list[Exchange], run: _Run) -> Report:
    measures = [column.measure for column in COLUMNS] + [check.measure for check in CHECKS]
    results = {name: _result(name, measures, exchanges) for name in names}
    shown = {m.key: m for m in measures if any(m.key in result.estimates for result in results.values())}
    verdicts = {name: judge(results[name], results[BASE], shown) for name in names if name not in (BASE, PROMPTED)}
    notes = [*run.notes, *caveats(results, shown)]
    prompts = sum(exchange.check is None for exchange in exchanges)
    settings = dataclasses.asdict(run.settings)
    return Report(base_name, settings, prompts, list(shown.values()), results, verdicts, notes, exchanges)


def _result(name: str, measures: list[Measure], exchanges: list[Exchange]) -> Result:
    result = Result({}, {})
    answered = [exchange.replies for exchange in exchanges if name in exchange.replies]
    for measure in measures:
        own, base = ([replies[model].values.get(measure.key) for replies in answered] for model in (name, BASE))
        if mean := estimate(own, is_rate=measure.is_rate):
            result.estimates[measure.key] = mean
        if name != BASE and (change := difference(own, base, is_rate=measure.is_rate)):
            result.differences[measure.key] = change
    return result
