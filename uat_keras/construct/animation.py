"""`animate_networks`: a sequence of constructed networks over their target."""

from collections.abc import Iterable

from ..arrays import Array
from ..drawing.animation import Animation
from ..drawing.boxes import animate_box
from ..drawing.learning import MAX_FRAMES
from ..drawing.stages import Stage, animate_stages
from ..expressions.terms import ReLU
from ..results.hidden_layer import list_input_names
from ..results.network import Network
from ..validation import validate_size


def animate_networks(networks: Iterable[Network], *, fps: float = 2.5) -> Animation:
    """Animate networks for one function, one per frame, over that function and with their error.

    Networks of two inputs are shown as images, and those of more as a slice along each input.

    Args:
        networks: Up to 250 results of `interpolate`, `approximate`, or `taylor` with `f`.
        fps: Frames per second, in [0.1, 50].

    Returns:
        An `Animation`.

    Raises:
        ValueError: If a network has no target, or the networks' intervals differ.

    Example:
        >>> networks = [uat.approximate(np.sqrt, (0, 1), n) for n in range(2, 12)]
        >>> uat.animate_networks(networks).save("relu.gif")
    """
    networks = list(networks)
    validate_size("the number of networks", len(networks), MAX_FRAMES)
    accuracies = [getattr(network, "accuracy", None) for network in networks]
    targets = [(accuracy.x, accuracy.y) for accuracy in accuracies if accuracy]
    if len(targets) < len(networks):
        raise ValueError(
            "Expected each of `networks` to have a target, as a result of `approximate` has. "
            f"Received: {len(networks) - len(targets)} without one"
        )
    if len(intervals := {network.interval for network in networks}) > 1:
        raise ValueError(f"Expected `networks` to have the same interval. Received: {intervals}")
    x, y = max(targets, key=lambda target: len(target[0]))
    if x.ndim > 1:
        predictions, captions = [n(x) for n in networks], list(map(_format_caption, networks))
        return animate_box(x, y, predictions, captions, list_input_names(x.shape[1]), fps)
    stages = [_create_stage(network, x, y) for network in networks]
    return animate_stages(x, x, stages, labels=("x", "y"), is_measured=False, fps=fps)


def _create_stage(network: Network, x: Array, y: Array) -> Stage:

    knots = [term.knot for term in network.terms if isinstance(term, ReLU)]
    curve = network(x)
    return Stage(_format_caption(network), y, curve, curve - y, knots)


def _format_caption(network: Network) -> str:
    assert network.accuracy is not None
    return f"{network.neurons:2} neurons    largest error {network.accuracy.max_error:.3g}"
