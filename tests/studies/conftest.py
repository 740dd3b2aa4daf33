import textwrap

import pytest

import netuq as nq
from netuq.results import Result
from netuq.studies.folder import runner

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


@pytest.fixture
def write(tmp_path):
    """Writes a study of a network of four species, beside its files, and gives its path."""
    folder = tmp_path / "project"
    nq.LogicNetwork.from_rules(["=> NO", "NO => NA", "NO & NA => B", "B => C"]).save(folder / "small.csv")
    (folder / "outcomes.csv").write_text(
        "group,control,treatment,readout,observed\n"
        "input,w(NO)=0,,C,increase\ninput,w(NO)=0,,NA,increase\nblock,,ymax(NA)=0,C,decrease\nblock,,ymax(B)=0,NA,decrease\n"
    )

    def write(analyses, top="model: small.csv\nexperiments: outcomes.csv\nseed: 1"):
        (folder / "study.yaml").write_text(f"{top}\nanalyses:\n{textwrap.dedent(analyses).strip()}\n")
        return folder / "study.yaml"

    return write


@pytest.fixture
def saved(monkeypatch):
    """The names of the analyses that were worked out and saved, and so not taken from the folder."""
    names, save = [], runner.save_result
    monkeypatch.setattr(
        runner,
        "save_result",
        lambda result, record, *rest: names.append(record.name) or save(result, record, *rest),
    )
    return names


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing would take most of the time of a test that is about something else."""
    monkeypatch.setattr(Result, "figures", lambda self: {})


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """The results of a study in which species, groups and titles look like code."""
    folder = tmp_path_factory.mktemp("hostile")
    species = tuple(nq.Species(id_, name=id_) for id_ in ("In", SCRIPT, FORMULA, "NA"))
    edges = [((), "In"), ((("In",),), SCRIPT), (((SCRIPT,), ("In",)), FORMULA), (((FORMULA,),), "NA")]
    reactions = tuple(nq.Reaction(f"r{at}", *edge) for at, edge in enumerate(edges, start=1))
    nq.LogicNetwork(species, reactions, SCRIPT).save(folder / "model.xml")
    rows = [
        nq.Experiment(f"e{at}", name, f"w(In)={at / 12}", "", name, "increase")
        for at, name in enumerate([SCRIPT, FORMULA, "NA"] * 4)
    ]
    nq.save_experiments(nq.Experiments(tuple(rows)), folder / "rows.csv")
    (folder / "study.yaml").write_text(
        f"title: </title>{SCRIPT}\ndescription: '{{{{ 7 * 191 }}}}'\n"
        "model: model.xml\nexperiments: rows.csv\nanalyses:\n"
        f"- {{run: validate, title: '\" onerror=\"alert(2)', note: '{SCRIPT}', section: '{SCRIPT}'}}\n"
        "- info\n- pathways\n- simulate\n- knockdowns\n"
    )
    return nq.run_study(folder / "study.yaml", folder / "out")
