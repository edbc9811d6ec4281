"""Train a classifier in memory and score it, without the seconds that storing a model takes."""

import tempfile
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from radiosift.evaluate.classes import class_indices
from radiosift.morphology.classifier import standardised
from radiosift.morphology.sample import open_sample
from radiosift.morphology.selecting import labelled_rows, meets
from radiosift.training.classifier.examples import read_examples
from radiosift.training.classifier.network import NetworkTraining
from radiosift.training.classifier.recipe import AUTOENCODER, FIXMATCH, SUPERVISED, ClassRecipe
from radiosift.training.loop import fit
from radiosift.training.options import SCRATCH


def examples_of(recipe):
    whole = recipe.method == FIXMATCH or recipe.start == AUTOENCODER
    kept = ("inputs", "where", "band", "number")
    return _examples(
        ClassRecipe(
            start=AUTOENCODER if whole else SCRATCH,
            **{name: getattr(recipe, name) for name in kept},
        )
    )


@lru_cache(3)
def _examples(recipe):
    return read_examples(recipe, 1, None)[0]


@lru_cache(3)
def test_set(inputs, where, band):
    sample = open_sample(inputs, None, band)
    rows = labelled_rows(sample, meets(sample, where))
    return sample, rows, sample.pictures(rows.tolist())[0]


def train(recipe):
    """The trained `NetworkTraining`, and the CPU seconds of all its stages."""
    training = NetworkTraining(examples_of(recipe), recipe)
    started = time.process_time()
    with tempfile.TemporaryDirectory() as work:
        job = training.job(Path(work), lambda *_: None)
        job = replace(job, validation_loss=float, schedule=replace(job.schedule, checks=1))
        fit(job, recipe.steps, Path(work, "checkpoint"), lambda _: None)
    seconds = time.process_time() - started
    if recipe.method != SUPERVISED:
        training.held_out()
    return training, seconds


def steps_within(recipe, seconds):
    """From the difference between two short runs, which cancels the cost of starting."""
    _, (_, short), (_, long) = (train(replace(recipe, steps=steps)) for steps in (1, 1, 11))
    return max(int(seconds * 10 / max(long - short, 0.05)), 1)


@torch.no_grad()
def answers(training, recipe, test):
    """The true classes, the logits, and CPU seconds for each source."""
    (sample, rows, pictures), examples = test, examples_of(recipe)
    numbers = torch.from_numpy(standardised(sample, examples.scales)[rows])
    started = time.process_time()
    parts = zip(torch.from_numpy(pictures).split(16), numbers.split(16), strict=True)
    logits = torch.cat([training.network(*part) for part in parts]).numpy()
    seconds = (time.process_time() - started) / len(rows)
    return class_indices(sample.classes[rows], examples.classes), np.asarray(logits), seconds
