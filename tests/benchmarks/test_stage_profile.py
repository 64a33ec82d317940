"""The profile of indexing, on a few generated photos."""

import pytest
import stages
from benchmark_runs import figures, run, sets, tiny_default_model  # noqa: F401


@pytest.mark.usefixtures("sets", "tiny_default_model")
def test_each_stage_is_met_and_its_work_is_counted():
    said = run(stages)
    for stage in stages.STAGES:
        assert len(figures(said, stage.name)[0]) == (2 if stage.numbers else 1), stage.name
