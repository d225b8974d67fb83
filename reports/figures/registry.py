"""The built-in figures, in the order of display. Listing them imports none of them."""

from ...common.registry import Registry, RegistryEntry

_FIGURE_ENTRIES = {
    "bars": RegistryEntry("Bars", "bars:BarsFigure", "IID and OOD scores, with the drop"),
    "severity": RegistryEntry("Severity", "severity:SeverityFigure", "Drop against severity"),
    "scatter": RegistryEntry("Scatter", "scatter:ScatterFigure", "OOD score against IID score"),
    "ranks": RegistryEntry("Ranks", "ranks:RanksFigure", "IID and OOD ranks"),
    "groups": RegistryEntry(
        "Groups", "groups:GroupsFigure", "Recall by item popularity and by user activity"
    ),
    "time": RegistryEntry("Time", "time_bins:TimeFigure", "Drop against time after the split"),
    "bias": RegistryEntry("Bias", "bias:BiasFigure", "Score against recommended item popularity"),
    "cost": RegistryEntry("Cost", "cost:CostFigure", "Score against training time"),
    "ablation": RegistryEntry("Ablation", "ablation:AblationFigure", "The variants of one model"),
    "training": RegistryEntry(
        "Training", "training:TrainingFigure", "Validation score or loss during training"
    ),
    "shift": RegistryEntry("Shift", "shift:ShiftFigure", "Item popularity in each partition"),
    "heatmap": RegistryEntry("Heatmap", "heatmap:HeatmapFigure", "Scores by model and split"),
    "noise": RegistryEntry("Noise", "noise:NoiseFigure", "Score against injected noise"),
}

FIGURES = Registry(
    kind="figure",
    group="shiftrec.figures",
    package="shiftrec.reports.figures",
    base_location="base:ReportFigure",
    base_hint="shiftrec.reports.figures.ReportFigure",
    entries=_FIGURE_ENTRIES,
)
