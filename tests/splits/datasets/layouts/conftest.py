import pytest

from shiftrec.splits import ReadOptions, load_dataset


@pytest.fixture
def load_partitions(write_directory):
    """Return a function that loads a directory of files whose only item is the file's name.

    The function returns the dataset, and the names of the files in each partition.
    """

    def load_directory(*names, **options):
        directory = write_directory({name: f"user,item\nu,{name}\n" for name in names})
        dataset = load_dataset(directory, ReadOptions(**options))
        return dataset, {key: " ".join(frame["item"]) for key, frame in dataset.given.items()}

    return load_directory
