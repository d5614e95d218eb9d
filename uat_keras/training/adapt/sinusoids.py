"""Initialization of sinusoidal layers at the frequencies and phases of the data."""

from collections.abc import Iterator

import keras
import numpy as np

from ... import formulas
from ...arrays import Array
from ...layers import SinusoidalLayer
from ...layers.base import assign_unless_frozen
from ..probe import record_activations
from .plane_waves import MAX_AXES, PlaneWaves, find_waves, fit_waves
from .readout import Readout

# The amplitude of a neuron that is assigned no wave. Large amplitudes would cancel each other and
# the trend within the data, and diverge from it outside.
UNUSED_AMPLITUDE = 0.01
TREND_DEGREE = 2  # of the polynomial that approximates the nonlinear layers after the sinusoids


def initialize_sinusoids(readout: Readout, rng: np.random.Generator) -> None:
    """Initialize each sinusoidal layer that no other feeds, those with fixed periods first."""
    sinusoidal = [layer for layer in readout.layers if isinstance(layer, SinusoidalLayer)]
    dependent = {other for layer in sinusoidal for other in readout.downstream[layer].feeds}
    layers = [layer for layer in sinusoidal if layer not in dependent]
    layers.sort(key=lambda layer: layer.period.trainable)
    for index, layer in enumerate(layers):
        x = record_activations(readout.model, readout.x, [layer]).stack_inputs(layer)
        if len(x) != len(readout.y):  # the layer has a row for each time step, and y does not
            continue
        is_linear = readout.downstream[layer].matrix is not None
        if is_linear:
            pending = layers[index:]
            others = [other for other in readout.matrices if other not in pending]
            y = readout.compute_target()
            columns = [block.columns for block in readout.compute_blocks(others, zeroed=pending)]
        else:
            y, columns = readout.y, _compute_trend_columns(x)
        covariates = np.hstack([np.ones((len(x), 1)), *columns])
        for neurons, outputs in _group_neurons(readout, layer):
            if layer.period.trainable:
                waves = find_waves(x, y[:, outputs], covariates, len(neurons), rng)
            else:
                waves = fit_waves(layer.period.numpy().T[neurons], x, y[:, outputs], covariates)
            _assign_waves(layer, neurons, waves, set_amplitudes=is_linear)


def _compute_trend_columns(x: Array) -> list[Array]:
    if x.shape[1] > MAX_AXES:
        return []
    t = formulas.rescale(x, formulas.compute_column_ranges(x), (-1, 1))
    return formulas.compute_chebyshev_basis(t, TREND_DEGREE)


def _group_neurons(readout: Readout, layer: keras.Layer) -> Iterator[tuple[Array, Array]]:
    """Yield the indices of each group of neurons that affect the same outputs, and their mask."""
    if layer in readout.final_layers:
        is_connected = readout.matrices[layer] != 0
    else:  # a later layer can mix any neuron into any output
        is_connected = np.ones((layer.output_dim, readout.y.shape[1]), bool)
    for outputs in np.unique(is_connected[is_connected.any(axis=1)], axis=0):
        yield np.flatnonzero((is_connected == outputs).all(axis=1)), outputs


def _assign_waves(
    layer: keras.Layer, neurons: Array, waves: PlaneWaves, set_amplitudes: bool
) -> None:
    """Assign the frequencies and phases of the strongest waves to the first of `neurons`."""
    # With several outputs, a wave whose phase differs between them needs a second neuron.
    phases, magnitudes, _ = np.linalg.svd(waves.weights, full_matrices=False)
    if layer.period.trainable:
        order = np.argsort(-magnitudes, axis=None, kind="stable")[: len(neurons)]
        wave, component = np.unravel_index(order, magnitudes.shape)
    else:
        wave, component = np.arange(len(neurons)), np.zeros(len(neurons), int)
    sine, cosine = phases[wave, :, component].T
    used, unused = np.split(neurons, [len(wave)])
    period, shift, amplitude = (w.numpy() for w in (layer.period, layer.shift, layer.amplitude))
    period[:, used], shift[used] = waves.frequencies[wave].T, np.arctan2(-cosine, sine)
    if set_amplitudes:
        amplitude[used], amplitude[unused] = 1.0, UNUSED_AMPLITUDE
    assign_unless_frozen(layer.period, period)
    assign_unless_frozen(layer.shift, shift)
    assign_unless_frozen(layer.amplitude, amplitude)
