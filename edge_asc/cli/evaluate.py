"""`edge-asc evaluate`: a model's scores on a data set, or a recipe's by cross-validation."""

import json
from pathlib import Path

import click

from edge_asc.cli import options


@click.command()
@click.argument("data", type=Path)
@click.option("--model", metavar="NAME|PATH", help="Score a shipped model, a bundle or its zip.")
@click.option("--recipe", metavar="NAME|FILE", help=f"Cross-validate {options.RECIPE_HELP}")
@click.option("--fold", type=int, metavar="K", help="Score only this fold's test clips.")
@click.option("--report", type=Path, metavar="FILE.html", help="Also write a page with pictures.")
@options.subset
@options.responses
@options.seed
@options.runtime
@options.jobs
@options.as_json
def command(
    data: Path,
    model: str | None,
    recipe: str | None,
    fold: int | None,
    report: Path | None,
    subset: int | None,
    responses: Path | None,
    seed: int,
    runtime: str | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Score a model on a data set, or cross-validate a recipe."""
    if (model is None) == (recipe is None):
        raise click.UsageError("give either --model, to score one, or --recipe, to cross-validate")
    if (model and (responses or seed)) or (recipe and runtime):
        raise click.UsageError("--responses and --seed go with --recipe, --runtime with --model")

    from edge_asc.files import refuse_existing
    from edge_asc.recipe import load_recipe
    from edge_asc.training.datasets import load_dataset
    from edge_asc.training.evaluation import cross_validate, score_model, summarise
    from edge_asc.training.evaluation.tables import as_text

    if report:  # a missing extra or a taken name should show before the long part
        from edge_asc.training.evaluation.report import write_report

        refuse_existing(report)
    dataset = load_dataset(data, subset=subset)
    if subset and fold is None:
        fold = 1
    if model is not None:
        evaluation = score_model(dataset, model, fold=fold, runtime=runtime, jobs=jobs)
    else:
        evaluation = cross_validate(
            dataset, load_recipe(str(recipe)), fold=fold, seed=seed, responses=responses, jobs=jobs
        )
    summary = summarise(evaluation)
    click.echo(json.dumps(summary) if as_json else as_text(summary))
    if report:
        write_report(evaluation, summary, report)
