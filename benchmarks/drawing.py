"""Conformance suites beside AALpy's, the size of pictures, the page's speed, and growth."""

import re
import tempfile
import time
from pathlib import Path

from measure import SHARED, table

import neuromata as nm

# isort: split
from browser import CHROMIUM, chromium, opened
from wp_method import aalpy_suite

MODELS = {
    "TLS, OpenSSL": "aalpy-OpenSSL*",
    "TLS, JSSE": "aalpy-JSSE*",
    "TCP client": "aalpy-TCP_Linux*",
    "MQTT": "aalpy-mosquitto*",
    "TCP server": "aalpy-tcp_server*",
    "SSH": "learnlib-BitVise*",
    "m106": "wiki-m106*",
}
LANDSCAPE = 785, 540
# An event, and the layout that it causes.
REACTION = """([id, value, event]) => {
    const field = document.getElementById(id);
    field.value = value;
    field.dispatchEvent(new Event(event));
    document.body.getBoundingClientRect();
}"""


def models():
    paths = {name: next(SHARED.glob(f"corpus/dot/{p}"), None) for name, p in MODELS.items()}
    return {name: nm.load_machine(path) for name, path in paths.items() if path}


def cpu_timed(run, *arguments):
    start = time.process_time()
    try:
        result = run(*arguments)
    except nm.LimitError:
        result = None
    return result, time.process_time() - start


def suite_rows(machines):
    def size(words):
        return f"{len(words):,} / {sum(map(len, words)):,}"

    for name, machine in machines.items():
        for extra in (0, 1) if machine.state_count <= 20 else (0,):
            ours, theirs = nm.conformance_suite(machine, extra), aalpy_suite(machine, extra)
            prefixes = {word[:length] for word in theirs for length in range(len(word))}
            checked = prefixes | theirs if machine.is_acceptor else theirs - prefixes
            yield name, machine.state_count, extra, *map(size, (ours.words, theirs, checked))


def picture_rows(machines):
    for name, machine in machines.items():
        svg, seconds = cpu_timed(lambda m: nm.draw(m).svg(), machine)
        width, height = map(int, re.search(r'width="(\d+)pt" height="(\d+)pt"', svg).groups())
        points = 13 * min(1, LANDSCAPE[0] / width, LANDSCAPE[1] / height)
        yield (
            name,
            machine.state_count,
            f"{width:,} × {height:,}",
            f"{points:.1f}",
            f"{seconds:.1f}",
        )


def page_rows(machines):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder) / "page.html"
        for name in ("MQTT", "m106"):
            machine = machines[name]
            nm.draw(machine).save(path)
            words = [" ".join(nm.sample_words(machine, 100, 1, seed=n)[0]) for n in range(9)]
            events = [
                [("states", str(state), "change") for state in range(machine.state_count)],
                [("word", word, "input") for word in words],
                [("search", symbol, "input") for symbol in machine.inputs[:9]],
            ]
            with opened(browser, path) as tab:
                session = tab.context.new_cdp_session(tab)
                session.send("Performance.enable", {"timeDomain": "threadTicks"})
                times = [busy_milliseconds(session, tab.reload, [()])]
                for kind in events:
                    calls = [(REACTION, event) for event in kind]
                    times.append(busy_milliseconds(session, tab.evaluate, calls))
            yield name, f"{path.stat().st_size / 1000:.0f}", *(f"{each:.0f}" for each in times)


def busy_milliseconds(session, run, calls):
    """The mean CPU time of the page's main thread."""

    def so_far():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    start = so_far()
    for arguments in calls:
        run(*arguments)
    return 1000 * (so_far() - start) / len(calls)


def growth_rows():
    def ring(size):
        return nm.from_regex(f"((ab|c){{{size // 2}}})*")

    def random(size):
        return nm.random_machine("mealy", size)

    jobs = {
        "`conformance_suite`, random Mealy": (random, nm.conformance_suite, 10_000),
        "`conformance_suite`, random DFA": (
            lambda n: nm.random_machine("dfa", n),
            nm.conformance_suite,
            10_000,
        ),
        "`diff` with itself, random Mealy": (random, lambda m: nm.diff(m, m), 5000),
        "`check_traces`, random Mealy": (
            random,
            lambda m: nm.check_traces(m, never=".{9}"),
            10_000,
        ),
        "`to_regex`, a ring": (ring, nm.to_regex, 1000),
        "`to_regex`, random DFA": (lambda n: nm.random_machine("dfa", n), nm.to_regex, 30),
        "`to_regex`, random DFA over 50,000 symbols": (
            lambda n: nm.random_machine("dfa", n, inputs=50_000),
            lambda m: nm.to_regex(m, syntax="named"),
            20,
        ),
        "`draw` as SVG, random Mealy": (random, lambda m: nm.draw(m).svg(), 24),
        "`draw` around a state": (random, lambda m: nm.draw(m, around=m.start).svg(), 10_000),
    }
    for name, (make, run, size) in jobs.items():
        cpu_timed(run, make(10))
        results = [cpu_timed(run, make(states)) for states in (size, 10 * size)]
        yield name, f"{size:,}", *(f"{s:.2f}" + ", refused" * (r is None) for r, s in results)


def main():
    protocols = models()
    others = {
        "Tomita 3": nm.named_machine("tomita3"),
        "random DFA": nm.minimize(nm.random_machine("dfa", 50)),
        "random Mealy": nm.minimize(nm.random_machine("mealy", 50)),
    }
    header = ["Machine", "States", "Extra", "Ours", "AALpy's Wp", "AALpy's, as a sample"]
    table("Conformance suites, words / symbols", header, suite_rows(protocols | others))
    header = ["Machine", "States", "Size, pt", "Type on a landscape page, pt", "CPU s"]
    table("Pictures", header, picture_rows(protocols))
    if CHROMIUM and protocols:
        header = ["Machine", "kB", "Load", "Choose a state", "Run 100 symbols", "Search"]
        table("The page, CPU ms", header, page_rows(protocols))
    table("Growth, CPU s", ["Job", "States", "At that size", "At ten times"], growth_rows())
