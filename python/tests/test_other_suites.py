"""Suites that were written elsewhere get the verdicts that plain pytest gives them, on a first and a second run."""

import pytest
from project import Project


@pytest.mark.parametrize("packages", [["toolz"], ["networkx.classes", "networkx.utils"]], ids=["toolz", "networkx"])
def test_same_verdicts(project: Project, packages: list[str]) -> None:
    arguments = ["-q", "--doctest-modules", "--pyargs", *packages]
    status = project.run("pytest", *arguments, "--junitxml=own.xml").status
    assert len(project.junit("own.xml")) > 200
    for _ in range(2):
        project.gpuci(*arguments, "--junitxml=new.xml").want(status)
        assert project.junit("new.xml") == project.junit("own.xml")
