"""Suites that were written elsewhere get the verdicts that plain pytest gives them, on a first and a second run."""

import pytest
from project import Project


@pytest.mark.parametrize("package", ["toolz", "networkx.classes"])
def test_same_verdicts(project: Project, package: str) -> None:
    arguments = ["-q", "--doctest-modules", "--pyargs", package]
    status = project.run("pytest", *arguments, "--junitxml=own.xml").status
    assert len(project.junit("own.xml")) > 200
    for _ in range(2):
        project.gpuci(*arguments, "--junitxml=new.xml").want(status)
        assert project.junit("new.xml") == project.junit("own.xml")
