"""Reruns the two case studies of Cachel and Rundensteiner, "FINS Auditing Framework" (AIES 2022).

    python examples/case_studies.py DATA_FOLDER [FIGURE_FOLDER]

DATA_FOLDER has the layout of the authors' repository, github.com/KCachel/FINS-Experiments.
"""

import sys
from pathlib import Path

import fins_rs as fins
import polars as pl

HOSTS = ["single", "small", "professional"]
RACES = ["Asian", "Black", "American Indian", "multiracial", "other", "undesignated", "White"]
PARTIES = ["Democrat", "Libertarian", "Republican", "unaffiliated"]
#: The reviews per month that qualify a listing, in each place.
THRESHOLDS = {"Bangkok": 0.59, "Berlin": 0.81, "NewZealand": 1.77}


def named(column: str, names: list[str]) -> pl.Expr:
    return pl.col(column).replace_strict(dict(enumerate(names)), return_dtype=pl.Enum(names))


def airbnb(folder: Path, place: str) -> fins.Report:
    """Do the 50 most reviewed listings treat small and professional hosts alike?"""
    listings = pl.read_csv(folder / "AirBnB" / f"{place}.csv", infer_schema_length=None)
    return fins.audit(
        "host",
        data=listings.with_columns(named("host", HOSTS)),
        scores="reviews_per_month",
        top_k=50,
        threshold=THRESHOLDS[place],
        measures=["qualified_parity", "qualified_balance", "relevance_parity"],
    )


def burke_county(folder: Path) -> tuple[fins.Batch, fins.Batch]:
    """In each precinct: do all races live as near the polls, and are the two parties drawn in alike?"""
    voters = pl.read_csv(
        folder / "NC" / "geocoded_burke_county_clean.csv",
        schema_overrides={"precinct_abbrv": pl.String},
        infer_schema_length=None,
    )
    north, east = (pl.col(f"voter_{axis}") - pl.col(f"precinct_{axis}") for axis in ("lat", "long"))
    voters = voters.select(
        race=named("race_id", RACES),
        party=named("party_cd", PARTIES),
        precinct="precinct_abbrv",
        distance=(north**2 + east**2).sqrt(),
    )
    two_parties = voters.filter(pl.col("party").is_in(["Democrat", "Republican"]))
    return (
        fins.audit_parts("race", "precinct", data=voters, scores="distance", measures="score_parity", by_group=True),
        fins.audit_parts("party", "precinct", data=two_parties, measures="parity", by_group=True),
    )


def main(data: str, figures: str | None = None) -> None:
    results: dict[str, fins.Report | fins.Batch] = {place: airbnb(Path(data), place) for place in THRESHOLDS}
    results["burke_distance"], results["burke_party"] = burke_county(Path(data))
    for name, result in results.items():
        print(f"== {name}\n{result}\n")
        if figures:
            Path(figures).mkdir(parents=True, exist_ok=True)
            result.plot().savefig(Path(figures) / f"{name}.png", dpi=120)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
