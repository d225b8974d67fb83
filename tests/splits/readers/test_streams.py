import gzip
import zipfile

import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import load_dataset, read_predictions
from shiftrec.splits.readers import streams


@pytest.mark.parametrize("suffix", ["zip", "gz"])
def test_readers_raise_when_compression_ratio_exceeds_limit(tmp_path, monkeypatch, suffix):
    path, content = tmp_path / f"log.csv.{suffix}", b"user,item\n" + b"u,a\n" * 100_000
    if suffix == "gz":
        path.write_bytes(gzip.compress(content))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("log.csv", content)
    assert load_dataset(path).counts["rows_read"] == 100_000
    monkeypatch.setattr(streams, "MAX_UNCHECKED_BYTES", 1000)
    for reader in (load_dataset, read_predictions):
        with pytest.raises(ShiftrecError, match="more than 100 times its compressed size"):
            reader(path)


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet"])
def test_load_dataset_raises_when_file_exceeds_available_memory(tmp_path, monkeypatch, name):
    frame = pd.DataFrame({"user": range(100), "item": 1})
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(streams, "get_available_memory", lambda: 100)
    with pytest.raises(ShiftrecError, match="does not fit in memory"):
        load_dataset(tmp_path / name)
