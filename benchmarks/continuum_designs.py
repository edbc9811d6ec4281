"""Train two segmenting networks for a few CPU minutes each, and score them as radiosift is scored.

One is a plain stack of convolutions, after ConvoSource; the other is a U of dense blocks, after
Tiramisu. Each labels pixels as background, compact, extended or artefact, and a connected region is
a source. Both are given the true noise map and a beam near the test's, which favours them.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import torch
from astropy import units as u
from astropy.table import QTable
from continuum import show
from mocks import SEEDS, data_folder
from scipy import ndimage, spatial
from torch import nn
from torch.nn import functional

import radiosift
from radiosift.core.beam import gaussian_area
from radiosift.evaluate.image_scoring import LOBED, score_image
from radiosift.simulate.continuum import image_preset, read_first, read_radio_galaxies, varied_image
from radiosift.training.loop import Job, Schedule, fit

BACKGROUND, COMPACT, EXTENDED, ARTEFACT, IGNORED = range(5)
CLASS_WEIGHTS = torch.tensor([1.0, 8.0, 3.0, 1.0])
PATCH, BATCH, SKIES, VALIDATION_SEED = 96, 6, 160, 1000
THRESHOLDS = tuple(itertools.product((0.5, 0.7, 0.85), (0.3, 0.5, 0.7)))


def layer(inputs, outputs, kernel=3, dilation=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, padding="same", dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def plain():
    """Dilated, unlike the original, so that it can see both lobes of a double."""
    middle = (layer(16, 16, dilation=step) for step in (2, 4, 8, 12, 1))
    return nn.Sequential(layer(1, 16, 7), *middle, nn.Conv2d(16, 4, 1))


class DenseLevel(nn.Module):
    """A dense block, the coarser levels, and another dense block over both."""

    def __init__(self, inputs, growths):
        super().__init__()
        growth, *coarser = growths
        self.down = nn.ModuleList(layer(inputs + n * growth, growth) for n in range(2))
        self.outputs, self.inner = 2 * growth, None
        if coarser:
            width = inputs + 2 * growth
            self.inner = DenseLevel(width, coarser)
            self.join = layer(width + self.inner.outputs, 2 * growth, 1)
            self.up = nn.ModuleList(layer((2 + n) * growth, growth) for n in range(2))

    def forward(self, x):
        x = self.dense(self.down, x)
        if self.inner:
            coarse = functional.interpolate(self.inner(functional.max_pool2d(x, 2)), scale_factor=2)
            x = self.dense(self.up, self.join(torch.cat([x, coarse], 1)))
        return x[:, -self.outputs :]

    @staticmethod
    def dense(layers, x):
        for each in layers:
            x = torch.cat([x, each(x)], 1)
        return x


def dense_u():
    return nn.Sequential(layer(1, 8, 5), DenseLevel(8, (8, 8, 16, 16)), nn.Conv2d(16, 4, 1))


def network_input(mock):
    return np.arcsinh(np.nan_to_num(mock.pixels / mock.rms()) / 2)


def hull(mask):
    """So that lobes with nothing between them are still one region."""
    corners = (np.argwhere(mask)[:, None] + [(0, 0.5), (0, -0.5), (0.5, 0), (-0.5, 0)]).reshape(
        -1, 2
    )
    sides = spatial.ConvexHull(corners).equations
    return np.all(
        np.moveaxis(np.indices(mask.shape), 0, -1) @ sides[:, :2].T + sides[:, 2] <= 0, -1
    )


def labels(mock):
    truth, margin = mock.truth, 256
    image = np.pad(np.where(mock.sidelobes() > 3 * mock.rms(), ARTEFACT, BACKGROUND), margin)
    large = truth["extent"].value > 2 * truth.meta["beam_pix"] * truth.meta["pixel_arcsec"]
    extended = large | np.isin(truth["kind"], LOBED)
    classes = np.select([truth["snr"] < 3.5, extended], [IGNORED, EXTENDED], COMPACT)
    for row in sorted(np.flatnonzero(truth["snr"] > 2.5), key=lambda row: -classes[row]):
        stamp, (y, x) = mock.stamp(row)
        # Only the top of a compact source, so that close pairs are two regions.
        mask = hull(stamp > 0.2 * stamp.max()) if extended[row] else stamp > 0.7 * stamp.max()
        image[y + margin :, x + margin :][: mask.shape[0], : mask.shape[1]][mask] = classes[row]
    return image[margin:-margin, margin:-margin].astype(np.uint8)


def training_skies():
    templates = 20 * read_radio_galaxies(data_folder() / "continuum-templates", held_out=False)
    templates += read_first(data_folder() / "morphology", held_out=False)
    mocks = (varied_image(seed, templates=templates) for seed in itertools.count(2000))
    alike = (mock for mock in mocks if 3.4 < mock.telescope.beam_pix < 4.7)
    return [(network_input(mock), labels(mock)) for mock in itertools.islice(alike, SKIES)]


def patch(skies, rng):
    """Around a labelled pixel, turned at random."""
    image, classes = skies[rng.integers(len(skies))]
    places = rng.integers(len(image) - PATCH, size=(4, 2))
    boxes = [np.s_[y : y + PATCH, x : x + PATCH] for y, x in places]
    box, turns = (
        max(boxes[: rng.integers(1, 5)], key=lambda box: np.sum(classes[box] > 0)),
        rng.integers(4),
    )
    return np.rot90(image[box], turns), np.rot90(classes[box], turns)


def train(network, skies, seconds, checkpoint):
    """Return the steps taken: as many as fit in `seconds` of CPU time."""

    def loss(rng):
        images, classes = map(
            np.array, zip(*(patch(skies, rng) for _ in range(BATCH)), strict=True)
        )
        logits = network(torch.from_numpy(images)[:, None])
        target = torch.from_numpy(classes).long()
        return functional.cross_entropy(logits, target, CLASS_WEIGHTS, ignore_index=IGNORED)

    job = Job(
        network=network.to(memory_format=torch.channels_last),
        inputs={"image": (1, PATCH, PATCH)},
        learning_rate=1e-2,
        batch_loss=loss,
        validation_loss=lambda: float(loss(np.random.default_rng(2**32))),
        test=dict,
        schedule=Schedule(warm_up_steps=30, checks=4, keep_best=False, muon_kernels=True),
    )
    count, clock = checkpoint.with_suffix(".steps"), []
    if not count.exists():
        trial = checkpoint.with_suffix(".trial")
        fit(job, 24, trial, lambda _: clock.append(time.process_time()))
        trial.unlink()
        count.write_text(str(int(seconds / np.median(np.diff(clock)))))
    fit(job, int(count.read_text()), checkpoint, lambda _: None)
    return int(count.read_text())


def segment(network, mock, halo=64, rows=256):
    """Log-probabilities, shape (class, y, x)."""
    image = torch.from_numpy(np.pad(network_input(mock), ((halo, halo), (0, 0))))[None, None]
    with torch.no_grad():
        strips = [
            network(image[:, :, y : y + rows + 2 * halo])[0, :, halo:-halo]
            for y in range(0, mock.shape[0], rows)
        ]
    return torch.cat(strips, 1).log_softmax(0).numpy()


def catalogue(logs, mock, thresholds):
    """A compact region's flux is its peak, and an extended one's the sum a beam around it."""
    image, area = mock.pixels, gaussian_area(mock.telescope.beam_matrix)
    margin, rows = round(mock.telescope.beam_pix), []
    odds = np.logaddexp(logs[COMPACT], logs[EXTENDED]) - np.logaddexp(
        logs[BACKGROUND], logs[ARTEFACT]
    )
    for kind, least in zip((COMPACT, EXTENDED), thresholds, strict=True):
        regions, _ = ndimage.label(logs[kind] > np.log(least), np.ones((3, 3)))
        for number, tight in enumerate(ndimage.find_objects(regions), 1):
            box = tuple(slice(max(part.start - margin, 0), part.stop + margin) for part in tight)
            mask, flux = regions[box] == number, image[box][regions[box] == number].max()
            if kind == EXTENDED:
                # The rim of a compact source is often labelled extended.
                if mask.sum() < 1.5 * area:
                    continue
                flux = image[box][ndimage.distance_transform_edt(~mask) <= margin].sum() / area
            y, x = ndimage.center_of_mass(mask * np.maximum(image[box], 1e-12))
            rows.append((-odds[box][mask].max(), x + box[1].start, y + box[0].start, flux))
    return QTable(rows=sorted(rows), names=("rank", "x", "y", "flux"), units={"flux": u.Jy})


def best_thresholds(network):
    mock = image_preset("continuum", seed=VALIDATION_SEED)
    logs = segment(network, mock)

    def merit(thresholds):
        result = score_image(catalogue(logs, mock, thresholds), mock.truth, forgive_fragments=True)
        figures = result.figures
        return figures["points"] / 1000 + figures["lobed_whole"]

    return max(THRESHOLDS, key=merit)


def report(name, catalogues, mocks, seconds):
    pairs = zip(catalogues, mocks, strict=True)
    scores = [score_image(rows, mock.truth, forgive_fragments=True) for rows, mock in pairs]
    show(f"{name}; {seconds:.1f} CPU s an image", scores)


def instance(model, mocks):
    """radiosift's own design. Its time includes noise maps and fits."""
    cubes, started = [mock.cube() for mock in mocks], time.process_time()
    found = [radiosift.find(cube, model=model, threads=1).catalogue for cube in cubes]
    report("instance", found, mocks, (time.process_time() - started) / len(mocks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for checkpoints")
    parser.add_argument("--seconds", type=float, default=240, help="CPU time to train each")
    parser.add_argument("--instance", help="a model from `radiosift train finder`, to compare")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    options.work.mkdir(parents=True, exist_ok=True)
    skies, mocks = training_skies(), [image_preset("continuum", seed=seed) for seed in SEEDS]
    for mock in mocks:
        network_input(mock)  # Simulating is no part of the time.
    for design in (plain, dense_u):
        network = design()
        steps = train(
            network, skies, options.seconds, options.work / f"{design.__name__}.safetensors"
        )
        thresholds, started = best_thresholds(network), time.process_time()
        found = [catalogue(segment(network, mock), mock, thresholds) for mock in mocks]
        seconds = (time.process_time() - started) / len(mocks)
        weights = sum(each.numel() for each in network.parameters())
        name = f"{design.__name__}: {weights} weights, {steps} steps, thresholds {thresholds}"
        report(name, found, mocks, seconds)
    if options.instance:
        instance(options.instance, mocks)


if __name__ == "__main__":
    main()
