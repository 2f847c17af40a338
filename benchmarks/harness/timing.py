"""Taking turns, so that a change in the machine's load falls on every job alike."""

import random
from functools import partial
from statistics import median
from time import perf_counter


def take_turns(jobs, rounds):
    """Each job returns its figure. The order is shuffled, so that none always follows the same neighbour."""
    samples, shuffler = {name: [] for name in jobs}, random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(jobs), len(jobs)):
            samples[name].append(jobs[name]())
    return samples


def medians(samples):
    return {name: median(figures) for name, figures in samples.items()}


def median_times(jobs, rounds, calls_in_a_row):
    def seconds(job):
        began = perf_counter()
        job()
        return perf_counter() - began

    def turn(job):
        return median(seconds(job) for _ in range(calls_in_a_row))

    return medians(take_turns({name: partial(turn, job) for name, job in jobs.items()}, rounds))
