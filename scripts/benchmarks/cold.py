"""What the first use of each solver costs, when its cache is empty."""

import tempfile

from harness import SHARED, duration, process

COMMANDS = {
    "Steady states without loops": ("validate", "mechano", "mechano"),
    "Steady states with loops": ("knockdowns", SHARED / "corpus" / "netflux" / "zeigler2016_fibroblast.xls"),
    "Training a kinetic model": ("train", "cascade-k4", "--steps", 30),
    "Fitting a kinetic model": ("fit", "cascade-all", "--starts", 10, "--seed", 1),
    "A profile likelihood": ("profile", "cascade-all", "--parameter", "a3", "--starts", 10, "--seed", 1),
    "Attractors": ("attractors", "mechano", "--samples", 200, "--seed", 1),
    "Training on outcomes": ("train", "mechano", "--experiments", "mechano", "--gates", 0.1, "--steps", 15),
    "One simulation, on libRoadRunner": ("simulate", "mechano", "--until", 20),
}


def main() -> None:
    print("\n## Cold starts\n\n| Command | First run | Later runs |\n|---|---|---|")
    for what, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            empty = {"NETUQ_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
            times = [duration(process("-m", "netuq", *command, environment=empty)[0]) for _ in range(2)]
        print(f"| {what} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
