"""Knockdown screens, pairs, dose responses and pathways."""

import tempfile
from functools import partial
from pathlib import Path

from harness import SHARED, duration, heading, limit_row, process, ratio_row, row, seconds

import netuq as nq
from netuq.engines.roadrunner.engine import bare_roadrunner

MODELS = SHARED / "corpus" / "netflux"
WEIGHTS = {"w": "uniform(0.8, 1)"}


def plain_screen(runner) -> None:
    """The loop that a user of one loaded libRoadRunner model would write."""
    for name in (sid for sid in runner.model.getGlobalParameterIds() if sid.startswith("ymax_")):
        before, runner[name] = runner[name], 0
        runner.reset()
        runner.simulate(0, 500, 2)
        runner[name] = before


def main() -> None:
    heading("Screens")
    mechano = nq.load("mechano")
    nq.knockdowns(mechano, vary=WEIGHTS, samples=2)
    validation = nq.validate(mechano, nq.load_experiments("mechano"))
    for what, work in {
        "pathways of 172 experiments": partial(nq.pathways, validation),
        "94 knockdowns, 10,000 samples": partial(nq.knockdowns, mechano, vary=WEIGHTS, samples=10_000),
        "4,371 pairs": partial(nq.knockdown_pairs, mechano),
        "21 doses, 1,000 samples": partial(nq.dose_response, mechano, "Stretch", vary=WEIGHTS),
    }.items():
        row(f"mechano: {what}", duration(seconds(work, 2)))
    if not MODELS.is_dir():
        return
    for name in ("zeigler2016_fibroblast.xls", "liu2021_macrophage.xlsx"):
        network = nq.load(MODELS / name)
        ours = seconds(partial(nq.knockdowns, network, workers=1))
        peer = seconds(partial(plain_screen, bare_roadrunner(network)))
        ratio_row(f"{network.name}: every knockdown on one core, against a libRoadRunner loop", ours, peer)
    large = MODELS / "cmrg_stretch_tableS2.xlsx"
    limit_row("868 knockdowns by 868 readouts", seconds(partial(nq.knockdowns, nq.load(large))), 2)
    with tempfile.TemporaryDirectory() as folder:
        command = ("-m", "netuq", "knockdowns")
        taken, _ = process(*command, large, "-o", Path(folder) / "matrix.csv")
        row("The same as a command, from workbook to CSV", duration(taken))
        for samples in (5_000, 50_000):
            taken, megabytes = process(
                *command, "mechano", "--vary", f"w={WEIGHTS['w']}", "--samples", samples
            )
            row(f"mechano as a command, {samples:,} samples", f"{duration(taken)}, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
