import base64
import csv
import os
import re
import shutil

import pytest

import netuq as nq
from netuq.results import Uncertainty
from netuq.studies.folder.manifest import Manifest, Record
from netuq.studies.report.methods import methods_of
from netuq.studies.report.verdict import verdict_of

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def test_names_stay_text_in_every_table(hostile):
    cells = set()
    for path in hostile.folder.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert {SCRIPT, f"'{FORMULA}"} <= cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    assert hostile["validate"].table()["readout"].tolist()[:3] == [SCRIPT, FORMULA, "NA"]
    assert list(hostile["simulate"].table()) == ["time", "In", SCRIPT, FORMULA, "NA"]


def test_the_page_is_escaped_and_needs_no_other_file(hostile):
    page = hostile.report.read_text("utf-8")
    assert page.count("<script>") == 1
    assert "&lt;script&gt;alert(1)" in page
    assert "{{ 7 * 191 }}" in page
    assert not re.search(r'src="(?!data:)|https?://|url\(', page)


@pytest.mark.usefixtures("no_figures")
def test_the_methods_say_what_was_run(write, tmp_path):
    file = write("- {run: uq.parameters, vary: {n: 'uniform(1, 3)'}, samples: 1200, rule: fold, until: 7}")
    page = nq.run_study(file, tmp_path / "out").report.read_text("utf-8")
    methods = page[page.index('id="methods"') : page.index('id="provenance"')]
    for said in (
        "4 species",
        "2-fold, at time 7",
        "samples was 1,200",
        "n ~ uniform(1, 3)",
        "doi:10.1098/rsta",
        "seed was 1",
    ):
        assert said in methods
    assert not re.search("chaospy|SALib|gates", methods)


@pytest.mark.usefixtures("no_figures")
def test_findings_come_first_in_plain_words(write, tmp_path):
    file = write(
        """
        - run: uq.compare
          name: apart
          cases: {strong: {vary: {w: 'uniform(0.9, 1)'}}, weak: {vary: {w: 'uniform(0, 0.01)'}}}
        - {run: uq.compare, name: alike, vary: {w: 'uniform(0.9, 1)'}, cases: {one: {}, two: {}}}
        - {run: uq.sensitivity, vary: {w(r4): 'uniform(0, 0.1)', w(r2): 'uniform(0.9, 1)'}, samples: 200}
        - {run: uq.plane, over: {w(r4): [0, 1], threshold: [0.1, 0.2]}, points: 2}
        - uq.edits
        - pathways
        """
    )
    results = nq.run_study(file, tmp_path / "out")
    expected = {
        "apart": "from 0.0% to 75.0%, against 75.0% for the model as given.\n  strong: 75.0%",
        "alike": "Mean accuracy is 75.0%, and no two of the 2 cases differ significantly.",
        "uq-sensitivity": "Accuracy is most sensitive to w(r4)",
        "uq-plane": "accuracy ranges from 25.0% to 75.0%.\nIt is highest at w(r4) = 1 and",
        "uq-edits": "Worst: delete NO => NA, which gives 0",
        "pathways": "1 of 4 experiments have no path to their readout.",
    }
    page, printed = results.report.read_text("utf-8"), " ".join(repr(results).split())
    for name, words in expected.items():
        assert words in results[name].finding()
        assert " ".join(words.split()) in printed
    assert page.index("differ significantly") < page.index('id="details"') < page.index("Kolmogorov")


@pytest.mark.usefixtures("no_figures")
def test_it_opens_with_the_source_that_matters_most(write, tmp_path):
    file = write(
        """
        - {run: uq.data, alpha: 0, beta: 0}
        - run: uq.compare
          cases:
            none: {vary: {w: 'uniform(0, 0.01)'}}
            less: {vary: {w: 'uniform(0, 0.02)'}}
            all: {vary: {w: 'uniform(0.9, 1)'}}
        """
    )
    results = nq.run_study(file, tmp_path / "out", seed=7)
    page = results.report.read_text("utf-8")
    assert page.index("Uncertainty in the parameters matters most.") < page.index('id="findings"')
    assert "75.0 percentage points in the middle one of 3 cases (0.0 to 75.0)" in page
    assert "in the data moves it by 0.0 percentage points" in page
    assert "netuq run study.yaml --seed 7" in page
    assert "parameters matters most" in repr(nq.load_results(tmp_path / "out"))


def test_every_link_leads_into_the_page_and_holds_its_file(hostile):
    page = hostile.report.read_text("utf-8")
    assert not re.search(r'href="(?!#|data:)', page)
    content = re.search(r'base64,([^"]*)" download="validate_wrong.csv"', page)[1]
    assert base64.b64decode(content) == (hostile.folder / "validate" / "wrong.csv").read_bytes()


@pytest.mark.usefixtures("no_figures")
def test_a_part_of_a_table_does_not_sort(write, tmp_path):
    file = write("- {run: simulate, points: 4000}")
    page = nq.run_study(file, tmp_path / "out").report.read_text("utf-8")
    assert "Only the first 100 rows" in page
    assert "<button>" not in page


def test_a_wide_table_gives_no_warning(tmp_path, recwarn):
    nq.LogicNetwork.from_rules(["=> S0", *(f"S{at} => S{at + 1}" for at in range(110))]).save(
        tmp_path / "m.csv"
    )
    (tmp_path / "study.yaml").write_text("{model: m.csv, analyses: [{run: knockdowns, figures: []}]}")
    assert nq.run_study(tmp_path / "study.yaml", tmp_path / "out")["knockdowns"].table().shape == (111, 111)
    assert not [one for one in recwarn if "fragmented" in str(one.message)]


@pytest.fixture(scope="module")
def browser(hostile):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    # Chromium does not start as root with its sandbox.
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, hostile, tmp_path):
    """The report alone in a folder, as when it is sent by mail, with every table open."""
    browser.get(shutil.copy(hostile.report, tmp_path / "report.html").as_uri())
    browser.execute_script("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
    return browser


@pytest.mark.slow
class TestInChromium:
    def test_it_shows_names_as_text_and_every_figure(self, page):
        assert page.title == f"</title>{SCRIPT}"
        cells = page.execute_script(
            "return Array.from(document.querySelectorAll('td'), (one) => one.textContent)"
        )
        assert {SCRIPT, FORMULA, "NA"} <= set(cells)
        widths = page.execute_script("return Array.from(document.images, (one) => one.naturalWidth)")
        assert len(widths) >= 5
        assert all(widths)
        assert page.find_elements("css selector", "[onerror]") == page.get_log("browser") == []

    def test_tables_sort_and_filter(self, page, hostile):
        def column():
            rows = box.find_elements("css selector", "tbody tr:not([hidden])")
            return [float(row.find_elements("tag name", "td")[at].text) for row in rows]

        box, table = page.find_element("css selector", "#a-validate details"), hostile["validate"].table()
        at = list(table).index("change")
        for descending in (False, True):
            box.find_elements("css selector", "th button")[at].click()
            assert column() == pytest.approx(sorted(table["change"], reverse=descending), rel=1e-3)
        box.find_element("tag name", "input").send_keys("ALERT")
        assert len(column()) == 4
        assert box.find_element("tag name", "output").text == "4 of 12 rows"

    @pytest.mark.parametrize("width", [1280, 360])
    def test_it_fits_a_laptop_and_a_phone(self, page, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        assert page.execute_script("return document.documentElement.scrollWidth") <= width

    def test_printed_tables_stay_within_the_paper(self, page):
        a4 = {"width": 700, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", a4)
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        page.execute_script("dispatchEvent(new Event('beforeprint'))")
        edges = "return Array.from(document.querySelectorAll('td'), (td) => td.getBoundingClientRect().right)"
        rightmost = max(page.execute_script(edges))
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
        assert 0 < rightmost <= 700


def methods_in(results):
    return methods_of(results.manifest)[0]


@pytest.mark.usefixtures("no_figures")
def test_the_methods_give_a_dialect_only_to_the_analyses_that_used_it(write, tmp_path):
    file = write("- validate\n- {run: simulate, model: {dialect: mean-normalised}}")
    said = ["mean-normalised" in text for text in methods_in(nq.run_study(file, tmp_path / "out"))]
    assert said == [False, False, True, False]
    file = write("- simulate", top="model: {file: small.csv, dialect: mean-normalised}")
    assert "mean-normalised" in methods_in(nq.run_study(file, tmp_path / "out"))[0]


@pytest.mark.usefixtures("no_figures")
def test_the_methods_say_how_the_inputs_were_read(write, tmp_path):
    file = write(
        "- validate\n- {run: simulate, model: {n: 2}}\n- {run: likelihood, problem: cascade-k4}",
        top="model: {file: m.bnet, set: n(r2)=3}\nexperiments: {file: outcomes.csv, groups: [block]}",
    )
    file.with_name("m.bnet").write_text("NO, 1\nNA, NO\nB, NO & NA\nC, B\n")
    setup, _, course, likelihood, _ = methods_in(nq.run_study(file, tmp_path / "out"))
    assert "w=1, n=4, EC50=0.5 in each regulated reaction) with n(r2)=3" in setup
    assert "2 experimental outcomes (outcomes) in the groups block" in setup
    assert "The model was read with n=2." in course
    assert "The problem was cascade-k4." in likelihood
    assert re.search(r"measurements of K4 as \S*log.* with normal noise of 0\.3\.", setup)
    assert "Its inputs were S=pulse(0, 4)." in setup


@pytest.mark.usefixtures("no_figures")
def test_a_title_cites_nothing(write, tmp_path):
    results = nq.run_study(write("- {run: simulate, title: 'As in [Cao]'}"), tmp_path / "out")
    paragraphs, references = methods_of(results.manifest)
    assert paragraphs[1].startswith("As in [Cao]. ")
    assert not [each for each in references if each.startswith("Cao")]


@pytest.mark.parametrize(
    ("sd", "answer"),
    [
        (0.073, "Uncertainties in the logic and data matter about equally."),
        (0.05, "Uncertainty in the logic matters most."),
    ],
)
def test_the_answer_names_no_winner_among_close_sources(sd, answer):
    spreads = {"parameters": 0.045, "logic": 0.074, "data": sd}
    cases = [Uncertainty(source, "", 28, 0.5, 0.5, spread, 0.3, 0.7) for source, spread in spreads.items()]
    record = Record(name="a", run="uq.compare", title="", uncertainties=cases)
    manifest = Manifest(title="", seed=1, versions={}, inputs=[], study="", analyses=[record])
    assert verdict_of(manifest).sentences[0] == answer
