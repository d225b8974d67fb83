import json
import pickle

import pytest

from shiftrec.common.errors import DamagedFileError, UnknownNameError
from shiftrec.common.records import StudyIndex


def test_record_preserves_unknown_keys(tmp_path):
    path = tmp_path / "study.json"
    path.write_text('{"format": 1, "commands": {}, "later": [1]}')
    StudyIndex.read_file(path).write_file(path)
    assert json.loads(path.read_text())["later"] == [1]


def test_read_file_names_invalid_key(tmp_path):
    path = tmp_path / "study.json"
    path.write_text('{"format": 1, "commands": {}, "runs": 3}')
    with pytest.raises(DamagedFileError, match="Invalid runs=3"):
        StudyIndex.read_file(path)


def test_unknown_name_error_keeps_message_between_processes():
    error = pickle.loads(pickle.dumps(UnknownNameError("model", "esae", iter(["pop", "ease"]))))
    assert str(error) == "Unknown model 'esae'. Did you mean 'ease'? Choose from: ease, pop."
