"""Assets that hold the place of a dataset whose YAML is broken, and fail with the reason."""

from collections.abc import Iterator

import dagster as dg

from brainpro.config import Plan
from brainpro.text import escaped
from brainpro_assets.data import keys_of


def broken_assets(plan: Plan) -> Iterator[dg.AssetsDefinition]:
    problems = plan.broken.datasets
    for name in plan.broken.with_assets:
        keys = keys_of(name)
        for number, key in enumerate(keys):
            yield _failing(key, key.path[0], keys[:number][-1:], problems[name])
    for name, dataset in plan.broken.benchmarks.items():
        upstream = [keys_of(dataset)[-1], dg.AssetKey("pretrained_model")]
        yield _failing(
            dg.AssetKey(["predictions", name]), "evaluation", upstream, problems[dataset]
        )


def _failing(
    key: dg.AssetKey, group: str, upstream: list[dg.AssetKey], problem: str
) -> dg.AssetsDefinition:
    description = f"BROKEN: {escaped(' '.join(problem.split()))}"

    @dg.asset(key=key, deps=upstream, group_name=group, description=description, kinds={"broken"})
    def fail() -> None:
        raise dg.Failure(problem, allow_retries=False)

    return fail
