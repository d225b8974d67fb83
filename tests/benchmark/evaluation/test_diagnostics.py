from shiftrec.benchmark import run


def test_run_warns_of_collapsed_and_unconverged_models(split, get_plugin, tmp_path, read_runs):
    models = ["pop", "random", "mf", get_plugin("Constant")]
    short = {"epochs": 20, "checks": 2, "lr": 0.003}
    run(split, models=models, set=short, out=tmp_path, report=False)
    flags = {record["model"]: " ".join(record["flags"]) for record in read_runs(tmp_path)}
    assert flags["pop"] == flags["random"] == ""
    assert "random" in flags["constant"]
    assert "still improving" in flags["mf"]
