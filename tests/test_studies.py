"""The published results of the FINS paper's case studies."""

import runpy

import numpy as np
import polars as pl
import pytest
from support import ROOT

STUDIES = runpy.run_path(ROOT / "examples" / "case_studies.py")


@pytest.mark.parametrize("place", ["Bangkok", "Berlin"])
@pytest.mark.parametrize("name", ["qualified_parity", "qualified_balance", "relevance_parity"])
def test_airbnb(case_data, place, name):
    published = pl.read_csv(case_data / "AirBnB" / f"{name}_airbnb.csv").row(by_predicate=pl.col("LOCALITY") == place)
    measure = STUDIES["airbnb"](case_data, place)[name]
    np.testing.assert_allclose([measure.value, *measure.by_group.values()], published[1:], rtol=0, atol=1e-12)


@pytest.mark.parametrize(("study", "name", "file"), [(0, "score_parity", "score"), (1, "parity", "party")])
def test_burke_county(case_data, study, name, file):
    path = case_data / "NC" / f"burke_county_{file}_parity.csv"
    published = pl.read_csv(path, schema_overrides={"PRECINCT_ABBRV": pl.String}).sort("PRECINCT_ABBRV")
    batch = STUDIES["burke_county"](case_data)[study]
    assert len(batch) == 33 and batch.labels == published["PRECINCT_ABBRV"].to_list()
    assert batch.subset_sizes.tolist() == published["PPL_COUNT"].to_list()
    np.testing.assert_allclose(batch[name], published[name.upper()], rtol=0, atol=1e-8)
    np.testing.assert_allclose(batch.by_group(name), published[:, : len(batch.groups)].to_numpy(), rtol=0, atol=1e-8)


def test_the_script_draws_the_figures(case_data, tmp_path, capsys):
    STUDIES["main"](case_data, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 5 and "0.830" in capsys.readouterr().out
