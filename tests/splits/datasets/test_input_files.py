from shiftrec.splits import ReadOptions
from shiftrec.splits.datasets.input_files import list_input_files


def test_list_input_files_includes_entity_links_next_to_graph(write_directory):
    directory = write_directory(dict.fromkeys(["log.csv", "x.kg", "x.link", "other.csv"], ""))
    paths = list_input_files(directory / "log.csv", ReadOptions(kg=directory / "x.kg"))
    assert list(paths) == [directory / name for name in ("log.csv", "x.kg", "x.link")]
