from matplotlib.figure import Figure

from shiftrec.reports.figures import model_looks


def test_model_looks_gives_distinct_markers_to_25_models():
    styles = model_looks(map(str, range(25))).values()
    assert len({(style["marker"], style["markerfacecolor"] == "white") for style in styles}) == 25


def test_model_keeps_color_and_marker_in_all_charts(full_results, load_charts):
    charts, styles = load_charts(full_results)
    drawn_styles = []
    for chart in charts.values():
        ax = Figure().subplots()
        chart.plot(chart.frame, ax, styles)
        if legend := ax.get_legend():
            for text, line in zip(legend.get_texts(), legend.legend_handles, strict=True):
                if text.get_text().startswith("LightGCN"):
                    drawn_styles.append((line.get_color(), line.get_marker()))
    assert len(drawn_styles) > 10 and len(set(drawn_styles)) == 1
