import statistics
import time


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work, repeats):
    return statistics.median(seconds(work) for _ in range(repeats))


def figure(label, value, unit=""):
    print(f"{label:<66}{value:>11,.2f} {unit}", flush=True)


def target(label, value, at_least=None, at_most=None):
    met = value >= at_least if at_most is None else value <= at_most
    goal = f">= {at_least}" if at_most is None else f"<= {at_most}"
    print(f"{label:<66}{value:>11,.4g}    target {goal}: {'met' if met else 'MISSED'}", flush=True)
