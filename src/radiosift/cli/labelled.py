"""`radiosift validate` and `radiosift study`."""

from pathlib import Path

from radiosift.cli.display import progress_bars, say
from radiosift.cli.find import Output, default_folder
from radiosift.errors import InputError


def validate(
    model: str,
    /,
    *inputs: Path,
    labels: list[Path] | None = None,
    where: list[str] | None = None,
    band: list[Path] | None = None,
    threads: int | None = None,
) -> None:
    """Test a model on labelled data: a finder's completeness, or a classifier's confusion matrix.

    Parameters
    ----------
    model
        A model's folder, or `default` or `classifier` for the finder or classifier that is shipped.
    inputs
        Labelled cubes, or sources as `train classifier` takes them.
    labels
        A table of galaxy positions, once or once for each cube; the embedded labels by default.
        For a classifier, a table of classes.
    where
        For a classifier, a condition on a column. By default, a marked test set is chosen.
    band
        For a classifier, the same sources in another survey.
    threads
        All available cores by default.
    """
    from radiosift.evaluate import labels as labelling
    from radiosift.models.card import CLASSIFIER, ModelCard, locate
    from radiosift.pipeline import find

    if not inputs:
        raise InputError("Name a labelled cube, or labelled sources, after the model.")
    # No finder takes an .npz file, so there `default` can only mean the classifier.
    shipped = model == CLASSIFIER and not Path(model).exists()
    if shipped or (model == "default" and ".npz" in inputs[0].name):
        return _validate_classifier(None, inputs, labels, where, band, threads)
    if ModelCard.read(locate(model)).architecture == CLASSIFIER:
        return _validate_classifier(model, inputs, labels, where, band, threads)
    if where or band:
        raise InputError(f"--where and --band are for classifiers, and {model} is a finder.")
    trained_on = ModelCard.read(locate(model)).training["data"]
    total = labelling.Validation()
    for each in labelling.open_all_labelled(list(inputs), labels):
        with progress_bars() as progress:
            result = find(each.cube, model=model, threads=threads, progress=progress)
        total += each.validate(result)
        if each.cube.name in trained_on:
            say(f"Note: the model was trained on {each.cube.name}, so these figures flatter it.")
    found = total.true_rows
    say(f"Completeness  {total.completeness:6.1%}  ({found} of {total.labels} labels found)")
    if total.rows:
        say(f"Reliability   {total.reliability:6.1%}  ({found} of {total.rows} rows on a label)")
    say(f"Accuracy      {total.accuracy:6.1%}  (on the labels and as many empty places)")
    say(f"Depth         {total.depth:6}  (true rows at 95% reliability)")
    return None


def _validate_classifier(
    model: str | None,
    inputs: tuple[Path, ...],
    labels: list[Path] | None,
    where: list[str] | None,
    bands: list[Path] | None,
    threads: int | None,
) -> None:
    from radiosift.evaluate.classes import seen_in_training, validate_classifier
    from radiosift.morphology.classifier import Classifier
    from radiosift.morphology.sample import open_sample
    from radiosift.morphology.selecting import conditions

    if labels and len(labels) > 1:
        raise InputError("A classifier takes one table of --labels. Join them.")
    classifier = Classifier(model)
    sample = open_sample(inputs, labels[0] if labels else None, bands or ())
    where = conditions(sample, where or (), testing=True)
    with progress_bars() as progress:
        scores = validate_classifier(classifier, sample, where, threads, progress)
    if seen := seen_in_training(classifier, inputs, sample, where):
        say(f"Note: the model was trained on sources of {seen}, so these figures flatter it.")
    if where:
        say(f"Sources with {' and '.join(where)}:")
    for line in scores.lines():
        say(line)


def study(
    input: Path,
    /,
    *,
    output: Output = None,
    labels: Path | None = None,
    model: Path | None = None,
    threads: int | None = None,
    overwrite: bool = False,
) -> None:
    """Sweep discard levels, quality layers and workers; tabulate and plot time and accuracy.

    Parameters
    ----------
    input
        A labelled cube.
    output
        The folder for the table and the plot; NAME_study by default.
    labels
        A table of galaxy positions; the embedded labels by default.
    model
        A folder made by `radiosift train finder`.
    threads
        The most workers; all available cores by default.
    overwrite
        Replace an earlier study.
    """
    from radiosift.evaluate import study as studies
    from radiosift.io.destination import check_free

    folder = output or default_folder(input, "study")
    check_free([folder / name for name in studies.FILES], overwrite)
    with progress_bars() as progress:
        table = studies.study(input, labels=labels, model=model, threads=threads, progress=progress)
    studies.write_study(table, folder)
    table["time"].info.format = ".2f"
    for line in table.pformat(max_width=-1, max_lines=-1):
        say(line)
    say(f"Results are in {folder}")
