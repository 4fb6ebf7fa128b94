"""PowerPoint's tables, charts, equations and SmartArt."""

from __future__ import annotations

from pptx.chart.axis import ValueAxis
from pptx.chart.chart import Chart
from pptx.chart.data import BubbleChartData, CategoryChartData, ChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm, Pt

from . import decks, drawingml, sample
from .decks import Deck
from .drawingml import math, terms
from .package import MICROSOFT, XMLNS, Package

AREA = (Cm(1), Cm(5), Cm(23), Cm(13))


def add_chart(deck: Deck, title: str, kind: XL_CHART_TYPE, data: ChartData) -> Chart:
    chart = deck.slide(title).shapes.add_chart(kind, *AREA, data).chart
    chart.font.size = Pt(11)
    chart.has_title = False
    chart.has_legend = True
    return chart


def set_ticks(axis: ValueAxis, highest: float) -> None:
    """Leaves an axis two ticks: 0 and `highest`."""
    axis.minimum_scale = 0
    axis.maximum_scale = highest
    axis.major_unit = highest


@sample(
    same_grid=True,
    absent="covered",
    shows=[r"Alpine \| Gentian", r"Dormant \| Dormant"],
)
def slide_table() -> Package:
    rows = [
        ["Bed", "Plant", "Height"],
        ["Alpine", "Saxifrage", "12"],
        ["", "Gentian", "18"],
        ["Pond", "Dormant", ""],
        ["Border", "", "95"],
    ]
    deck = Deck()
    table = deck.slide("Planting plan").shapes.add_table(5, 3, *AREA).table
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(3, 1).merge(table.cell(3, 2))
    for cell, text in zip(table.iter_cells(), (text for row in rows for text in row)):
        cell.text = text
    table.cell(3, 2).text = "covered"
    return deck.package()


@sample(axis_ticks="0 9000", shows=[r"Kiosk \| \$4,250"])
def chart_with_labels_and_titles() -> Package:
    data = CategoryChartData(number_format='"$"#,##0')
    data.categories = ["Kiosk", "Online"]
    data.add_series("Budget", [4250, 6100])
    data.add_series("Actual", [3875, 7320])
    deck = Deck()
    chart = add_chart(deck, "Sales", XL_CHART_TYPE.COLUMN_CLUSTERED, data)
    chart.chart_title.text_frame.text = "By channel"
    chart.category_axis.axis_title.text_frame.text = "Outlet"
    chart.value_axis.axis_title.text_frame.text = "Revenue"
    set_ticks(chart.value_axis, 9000)
    for series in chart.series:
        series.data_labels.show_value = True
    return deck.package()


@sample()
def pie_with_percentages() -> Package:
    data = CategoryChartData()
    data.categories = ["Wind", "Solar", "Hydro"]
    data.add_series("Output", [110, 60, 30])
    deck = Deck()
    chart = add_chart(deck, "Energy mix", XL_CHART_TYPE.PIE, data)
    labels = chart.series[0].data_labels
    labels.show_percentage = True
    labels.show_value = False
    return deck.package()


@sample(axis_ticks="0 100", shows=[r"2036.*Dry.* 73 "])
def chart_with_two_levels() -> Package:
    data = CategoryChartData()
    for year in ("2035", "2036"):
        category = data.add_category(year)
        category.add_sub_category("Dry")
        category.add_sub_category("Wet")
    data.add_series("Visitors", [41, 52, 73, 64])
    deck = Deck()
    set_ticks(
        add_chart(deck, "Park", XL_CHART_TYPE.COLUMN_CLUSTERED, data).value_axis, 100
    )
    return deck.package()


@sample(axis_ticks="0 1", shows=[r"Thursday \| +\|.* 44%", r"Saturday \| 81% \|.* 57%"])
def line_with_a_gap_and_a_typed_label() -> Package:
    data = CategoryChartData(number_format="0%")
    data.categories = ["Wednesday", "Thursday", "Saturday"]
    data.add_series("Stalls", [0.62, None, 0.81])
    data.add_series("Balcony", [0.35, 0.44, 0.57])
    deck = Deck()
    chart = add_chart(deck, "Seats", XL_CHART_TYPE.LINE_MARKERS, data)
    set_ticks(chart.value_axis, 1)
    chart.series[0].points[2].data_label.text_frame.text = "Record house"
    return deck.package()


@sample(axis_ticks="0 10 0 50 0 10 0 50", shows=[r"2\.5 \| 17", r"6 \| 33 \| 8"])
def scatter_and_bubbles() -> Package:
    points, bubbles = XyChartData(), BubbleChartData()
    series = points.add_series("Trial")
    series.add_data_point(2.5, 17)
    series.add_data_point(7.5, 42)
    series = bubbles.add_series("Markets")
    series.add_data_point(6, 33, 8)
    series.add_data_point(3, 21, 4)
    deck = Deck()
    for title, kind, data in [
        ("Response", XL_CHART_TYPE.XY_SCATTER, points),
        ("Reach", XL_CHART_TYPE.BUBBLE, bubbles),
    ]:
        chart = add_chart(deck, title, kind, data)
        set_ticks(chart.category_axis, 10)
        set_ticks(chart.value_axis, 50)
    return deck.package()


@sample()
def smart_art_on_a_slide() -> Package:
    deck = Deck()
    deck.slide("Life cycle")
    package = deck.package()
    nodes = [("Egg", 0), ("Hatches in 5 days", 1), ("Larva", 0), ("Pupa", 0)]
    diagram = drawingml.smart_art(package, decks.FIRST_SLIDE, nodes)
    frame = f"""<p:graphicFrame {XMLNS}><p:nvGraphicFramePr><p:cNvPr id="9" name="Diagram"/>
        <p:cNvGraphicFramePr/><p:nvPr/></p:nvGraphicFramePr>
        <p:xfrm>{drawingml.frame(2, 6, 15, 8)}</p:xfrm>{diagram}</p:graphicFrame>"""
    package.insert(decks.FIRST_SLIDE, frame, before="</p:spTree>")
    return package


@sample()
def equation_on_a_slide() -> Package:
    deck = Deck()
    deck.slide("Decay")
    package = deck.package()
    formula = terms("λ", "=", math("f", num="693", den="h"))
    text = f"<a14:m><m:oMathPara><m:oMath>{formula}</m:oMath></m:oMathPara></a14:m>"
    shape = f"""<mc:AlternateContent {XMLNS} xmlns:a14="{MICROSOFT}/drawing/2010/main">
        <mc:Choice Requires="a14"><p:sp><p:nvSpPr><p:cNvPr id="9" name="Equation"/><p:cNvSpPr txBox="1"/>
        <p:nvPr/></p:nvSpPr><p:spPr><a:xfrm>{drawingml.frame(4, 7, 4, 2)}</a:xfrm></p:spPr>
        <p:txBody><a:bodyPr/><a:p>{text}</a:p></p:txBody></p:sp></mc:Choice>
        <mc:Fallback/></mc:AlternateContent>"""
    package.insert(decks.FIRST_SLIDE, shape, before="</p:spTree>")
    return package
