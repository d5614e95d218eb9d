"""Train Adam's sinusoidal neuron and write a GIF for each learning rate."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from .terminal import show_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.argument_default = SUPPRESS  # `write_animations` defines the defaults
    add = parser.add_argument
    add("--out", default="gifs", metavar="DIR", help="output directory (default: gifs)")
    add(
        "--learning-rates",
        "--lr",
        type=float,
        nargs="+",
        action="extend",
        metavar="RATE",
        help="one run for each (default: 5 0.75)",
    )
    add(
        "--target",
        type=float,
        nargs=4,
        metavar=("A", "B", "C", "D"),
        help="learn A*sin(B*x - C) + D (default: 4 20 0.5 0)",
    )
    add("--noise", type=float, metavar="SD", help="standard deviation of added noise (default: 0)")
    add("--epochs", type=int, metavar="N", help="shown in at most 250 frames (default: 2500)")
    add("--seed", type=int, metavar="N", help="for the weights, noise and batches (default: 6)")


def run_command(args: Namespace) -> None:
    options = {
        name: value for name, value in vars(args).items() if name not in ("run_command", "out")
    }
    with show_progress("Loading TensorFlow") as report:
        from ..articles.animation import write_animations

        results = write_animations(args.out, **options, progress=report)
    for result in results:
        status = "diverged, " if result.has_diverged else ""
        print(
            f"lr={result.learning_rate:g}: {status}y = {result.formula}, "
            f"test MSE {result.test_mse:.3g}, {result.path}"
        )
