"""The docs' examples run, and their links lead somewhere."""

import doctest
import re

import fins_rs as fins
import pytest
from documents import ROOT, run_examples

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    text = page.read_text("utf-8")
    assert run_examples(page, tmp_path) == len(re.findall(r"^(>>>|\$) ", text, re.M))
    assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http|#)([^)#]+)", text))


def test_the_packages_docstring():
    assert doctest.testmod(fins) == (0, 2)


def test_every_public_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in fins.__all__ if name not in text] == []
