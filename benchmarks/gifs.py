"""Times each view of `animate` against `FuncAnimation` on the same figure."""

import io
import sys
import tempfile
from pathlib import Path

import harness
import keras
import numpy as np
from keras.layers import Dense
from matplotlib.animation import FuncAnimation, PillowWriter
from sklearn import datasets

import uat_keras as uat
from uat_keras.articles import adam
from uat_keras.articles.animation import format_formula


def record_training(
    x, y, prediction_x, activation=None, loss="mse", optimizer="adam", hidden=None, **options
):
    hidden = hidden or [Dense(32, "relu"), Dense(32, "relu")]
    model = keras.Sequential([*hidden, Dense(1, activation)])
    model.compile(optimizer, loss)
    history = uat.PredictionHistory(prediction_x, **options)
    uat.train(model, x, y, epochs=250, batch_size=len(x) // 8, callbacks=[history])
    return history


def generate_cases():
    """Yield each case's name, maximum file size in MB, and arguments for `animate`."""
    data, prediction_x = adam.create_dataset(), np.linspace(-7, 7, 1401)
    history = uat.PredictionHistory(prediction_x, caption=format_formula)
    model = adam.create_neuron(5.0, seed=2)  # with this seed, no two frames are equal
    adam.train_model(model, data, 2500, [history], seed=2)
    yield "curve, 2,500 records", 3, (history, *data[:2])
    x = np.linspace(-3, 3, 400)
    y, prediction_x = np.sin(2 * x), uat.grid(x)
    yield "32 neurons", 3, (record_training(x, y, prediction_x, neurons=True), x, y)
    runs = {
        name: record_training(x, y, prediction_x, optimizer=name)
        for name in ("sgd", "adam", "rmsprop")
    }
    yield "three runs", 3, (runs, x, y)
    x, y = datasets.make_moons(400, noise=0.15, random_state=0)
    history = record_training(x, y, uat.grid(x), "sigmoid", "binary_crossentropy")
    yield "decision regions", 8, (history, x, y)
    x, y = datasets.load_diabetes(return_X_y=True)
    yield "predicted against true", 3, (record_training(x, y / 100, x), x, y / 100)
    y = datasets.load_sample_image("china.jpg")[:384:4, 100:484:4].mean(axis=2).ravel() / 255
    x = np.stack(np.meshgrid(*[np.linspace(-1, 1, 96)] * 2), axis=-1).reshape(-1, 2)
    sine_layers = [uat.SinusoidalLayer(48, frequency=30), uat.SinusoidalLayer(48)]
    yield "image", 8, (record_training(x, y, uat.grid(x), hidden=sine_layers), x, y)


def main():
    harness.print_header("Animations of 250 frames")
    keras.utils.set_random_seed(0)
    repeats = int(sys.argv[1]) if sys.argv[1:] else 3
    for name, max_mb, arguments in generate_cases():
        file = io.BytesIO()

        def save_with_uat(arguments=arguments, file=file):
            file.seek(0)
            uat.animate(*arguments).save(file)

        def save_with_matplotlib(arguments=arguments):
            scene = uat.animate(*arguments)._create_scene()
            animation = FuncAnimation(scene.figure, scene.update_frame, scene.frame_count)
            with tempfile.TemporaryDirectory() as directory:
                animation.save(Path(directory, "stock.gif"), writer=PillowWriter(fps=20))

        seconds, peer_seconds = harness.measure_median_seconds(
            save_with_uat, save_with_matplotlib, repeats=repeats, warm_up=False
        )
        note, target = f"{file.tell() / 1e6:.2f} MB file", f"10; {max_mb} MB"
        peak_mb = harness.measure_peak_mb(save_with_uat)
        harness.print_row(name, seconds, "`FuncAnimation`", peer_seconds, target, peak_mb, note)


if __name__ == "__main__":
    main()
