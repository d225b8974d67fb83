import numpy as np
import pandas as pd
import pytest

from shiftrec.splits import Dataset, make_split, simulate


@pytest.fixture(scope="session")
def build_frame():
    """Return a function that builds a frame from (user, item) or (user, item, time) tuples."""

    def build_interactions(rows):
        rows = list(rows)
        frame = pd.DataFrame(rows, columns=["user", "item", "time"][: len(rows[0])])
        dtypes = {"user": "category", "item": "category", "time": float}
        return frame.astype({column: dtypes[column] for column in frame})

    return build_interactions


@pytest.fixture(scope="session")
def count_rows_by():
    """Return a function that counts a frame's rows by user id or by item id."""
    return lambda frame, column: frame[column].astype(str).value_counts().to_dict()


@pytest.fixture(scope="session")
def build_predefined_dataset(build_frame):
    """Return a function that builds a dataset from the tuples of its predefined partitions."""

    def build_dataset(**partitions):
        log = build_frame(sorted({row for rows in partitions.values() for row in rows}))
        return Dataset("files", log, {name: build_frame(rows) for name, rows in partitions.items()})

    return build_dataset


@pytest.fixture(scope="session")
def generate_timed_tables():
    """Return a function that generates interactions and side tables with times in [start, end)."""

    def generate_tables(seed, start, end, item_count):
        generator = np.random.default_rng(seed)

        def generate_table(row_count, **id_counts):
            columns = {name: generator.integers(n, size=row_count) for name, n in id_counts.items()}
            return pd.DataFrame({**columns, "time": generator.integers(start, end, row_count)})

        return {
            "log": generate_table(2000, user=100, item=item_count, rating=6),
            "social": generate_table(200, user=100, friend=100),
            "kg": generate_table(250, head=item_count, relation=2, tail=5),
            "item_features": generate_table(150, item=item_count, price=9),
        }

    return generate_tables


@pytest.fixture(scope="session")
def sparse_interactions():
    """Interactions in which many items are near the threshold of a 10-core."""
    generator = np.random.default_rng(0)
    weights = 1 / np.arange(20, 5020)
    items = generator.choice(len(weights), 60_000, p=weights / weights.sum())
    users, times = generator.integers(1000, size=len(items)), generator.random(len(items))
    return pd.DataFrame({"user": users, "item": items, "time": times})


@pytest.fixture(scope="session")
def simulated_dataset():
    return simulate()


@pytest.fixture(scope="session")
def small_dataset():
    return simulate(n_users=150, n_items=200, rows_per_user=18)


@pytest.fixture(scope="session")
def small_split(small_dataset):
    return make_split(small_dataset, "popularity")


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes, without newline translation, to a file."""

    def write_content(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def write_directory(write_file, tmp_path):
    """Return a function that writes a mapping of file names to contents into a directory."""

    def write_contents(contents):
        for name, content in contents.items():
            write_file(content, f"data/{name}")
        return tmp_path / "data"

    return write_contents


@pytest.fixture(scope="session")
def list_rows():
    """Return a function that converts a frame to sorted tuples, with None for missing values."""

    def convert_frame(frame):
        cells = frame.astype(object).where(frame.notna(), None)
        return sorted(cells.itertuples(index=False, name=None), key=repr)

    return convert_frame
