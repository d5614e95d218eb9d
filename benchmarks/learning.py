"""How well the layers learn with `adapt` and with their defaults, beside stock Keras layers."""

import functools
import itertools

import harness  # sets TensorFlow's log level, so it is imported first
import keras
import numpy as np
from keras.layers import Dense, ReLU
from sklearn import datasets
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import uat_keras as uat
from uat_keras.articles import adam

SEEDS = range(5)


def print_row(label, ours, peer="", theirs=(), digits=3):
    def format_range(values):
        low, median, high = np.percentile(values, [0, 50, 100])
        return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"

    print(
        f"| {label} | {format_range(ours)} | {f'{peer}: {format_range(theirs)}' if peer else ''} |",
        flush=True,
    )


def train_model(create_layers, x, y, seed, epochs, batch_size=32, learning_rate=1e-3, loss="mse"):
    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.Input(x.shape[1:]), *create_layers()])
    model.compile(keras.optimizers.Adam(learning_rate), loss)
    uat.train(model, x, y, epochs=epochs, batch_size=batch_size, seed=seed)
    return model


def evaluate_article():
    x, y, x_test, y_test = adam.create_dataset()
    errors = []
    for seed in range(100):
        model = uat.adapt(uat.create_periodic_model(seed=seed), x, y)
        model.compile("adam", "mse")
        model.fit(x, y, epochs=20, verbose=0)
        errors.append(np.mean((np.ravel(model(x_test[:, None])) - y_test) ** 2))
    print_row(
        "Test MSE on the article's target, `adapt` and 20 epochs, 100 seeds", errors, digits=5
    )


def evaluate_images():
    """Train on each 4×4 block's mean at its center; test there and at the blocks' corners."""
    for name in ("china.jpg", "flower.jpg"):
        grey = datasets.load_sample_image(name)[80:340, 190:450].mean(axis=2) / 127.5 - 1
        blurred = np.lib.stride_tricks.sliding_window_view(grey, (4, 4)).mean(axis=(2, 3))
        points = np.stack(np.meshgrid(*[np.linspace(-1, 1, len(blurred))] * 2), axis=-1)
        centers, corners = (
            (points[i::4, i::4].reshape(-1, 2), blurred[i::4, i::4].reshape(-1, 1)) for i in (0, 2)
        )
        ours, theirs = (
            [
                train_model(create_layers, *centers, seed, epochs=100, batch_size=256)
                for seed in SEEDS
            ]
            for create_layers in (create_sinusoidal_layers, create_siren_layers)
        )
        for location, (x, y) in (("on", centers), ("between", corners)):
            scores = (
                [10 * np.log10(4 / np.mean((model(x) - y) ** 2)) for model in models]
                for models in (ours, theirs)
            )
            print_row(f"dB {location} the pixels of {name}", next(scores), "SIREN", next(scores), 1)


def create_sinusoidal_layers():
    first = uat.SinusoidalLayer(64, frequency=30)
    return [first, *(uat.SinusoidalLayer(64) for _ in range(3)), Dense(1)]


def create_siren_layers():
    def create_layer(limit):
        initializer = keras.initializers.RandomUniform(-limit, limit)
        return Dense(64, keras.ops.sin, kernel_initializer=initializer)

    return [create_layer(30 / 2), *(create_layer(np.sqrt(6 / 64)) for _ in range(3)), Dense(1)]


def create_classifier_layers(activation_class):
    return [Dense(64), activation_class(), Dense(64), activation_class(), Dense(10)]


def evaluate_digits():
    x, y = datasets.load_digits(return_X_y=True)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    for max_pixel, learning_rate in ((1, 0.01), (16, 0.01), (255, 0.001)):
        x_train, x_test, y_train, y_test = train_test_split(x / 16 * max_pixel, y, random_state=0)
        scores = {uat.SEULayer: [], ReLU: []}
        options = {"epochs": 30, "learning_rate": learning_rate, "loss": loss}
        for activation_class, seed in itertools.product(scores, SEEDS):
            create_layers = functools.partial(create_classifier_layers, activation_class)
            model = train_model(create_layers, x_train, y_train, seed, **options)
            scores[activation_class].append(np.mean(np.argmax(model(x_test), axis=1) == y_test))
        label = f"Accuracy of `SEULayer` on digits, pixels to {max_pixel}, Adam {learning_rate}"
        print_row(label, scores[uat.SEULayer], "ReLU", scores[ReLU])


def evaluate_diabetes():
    x, y = ((v - v.mean(axis=0)) / v.std(axis=0) for v in datasets.load_diabetes(return_X_y=True))
    x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=0)

    def compute_scores(create_layers):
        models = (train_model(create_layers, x_train, y_train, seed, epochs=100) for seed in SEEDS)
        return [r2_score(y_test, model(x_test)) for model in models]

    dense = compute_scores(lambda: [Dense(24, "relu"), Dense(1)])
    for layer_class in (uat.PolynomialLayer, uat.PowerLayer):
        ours = compute_scores(lambda layer_class=layer_class: [layer_class(8), layer_class(1)])
        print_row(f"R² of two `{layer_class.__name__}`s on diabetes", ours, "Dense", dense)


def main():
    print("\n### Learning\n\n| What | Median and range over seeds | Peer |\n| --- | --- | --- |")
    for run_benchmark in (evaluate_diabetes, evaluate_digits, evaluate_images, evaluate_article):
        run_benchmark()
    harness.print_header("`adapt` and `expression`")
    for inputs in (1, 10):
        x = np.random.default_rng(0).uniform(-1, 1, (100_000, inputs))
        y = np.sin(30 * x[:, 0]) + x[:, -1] ** 2
        model = keras.Sequential([keras.Input((inputs,)), uat.SinusoidalLayer(16), Dense(1)])
        adapt_seconds, expression_seconds = harness.measure_median_seconds(
            lambda m=model, x=x, y=y: uat.adapt(m, x, y),
            lambda m=model, x=x: uat.expression(m, x=x),
        )
        harness.print_row(f"`adapt`, 100,000 rows of {inputs}", adapt_seconds, target="under 1 s")
        harness.print_row("`expression`, shortened on the same rows", expression_seconds)


if __name__ == "__main__":
    main()
