use crate::Converted;
use crate::office::drawing::tests::{drawn, paragraph, part, relations};

fn converted(space: &str) -> Converted {
    drawn(r#"<chart r:id="/data.xml"/>"#, &[part("data.xml", format!("<chartSpace>{space}</chartSpace>"))])
}

fn plotted(area: &str) -> Converted {
    converted(&format!("<chart><plotArea>{area}</plotArea></chart>"))
}

/// An empty text is a point that is not stored.
fn points(texts: &[&str]) -> String {
    let stored = texts.iter().enumerate().filter(|(_, text)| !text.is_empty());
    stored.map(|(at, text)| format!(r#"<pt idx="{at}"><v>{text}</v></pt>"#)).collect()
}

fn texts(tag: &str, texts: &[&str]) -> String {
    format!("<{tag}><strRef><f>S!A1</f><strCache>{}</strCache></strRef></{tag}>", points(texts))
}

fn numbers(tag: &str, code: &str, values: &[&str]) -> String {
    let cache = format!("<numCache><formatCode>{code}</formatCode>{}</numCache>", points(values));
    format!("<{tag}><numRef><f>S!B1</f>{cache}</numRef></{tag}>")
}

fn series(name: &str, rest: &[&str]) -> String {
    format!("<ser><tx><v>{name}</v></tx>{}</ser>", rest.concat())
}

fn title(words: &str) -> String {
    format!("<title><tx><rich>{}</rich></tx></title>", paragraph(words))
}

fn rows(chart: &Converted) -> Vec<&str> {
    chart.text.lines().filter(|line| !line.is_empty() && !line.starts_with("| ---")).collect()
}

#[test]
fn a_chart_has_its_titles_and_every_level_of_its_categories() {
    let levels =
        format!("<lvl>{}</lvl><lvl>{}</lvl>", points(&["H1", "H2", "H1"]), points(&["2025", "", "2026"]));
    let categories =
        format!("<cat><multiLvlStrRef><multiLvlStrCache>{levels}</multiLvlStrCache></multiLvlStrRef></cat>");
    let north = format!(
        "<ser>{}{categories}{}</ser>",
        texts("tx", &["North"]),
        numbers("val", "General", &["1", "2", "3"])
    );
    let south = series("South", &[&numbers("val", "0.0%", &["0.25", "", "0.12345"])]);
    let chart = converted(&format!(
        r#"<chart>{}<plotArea><barChart><barDir val="col"/><grouping val="stacked"/>{north}{south}<axId val="1"/><axId val="2"/></barChart>
        <valAx><axId val="2"/>{}</valAx><catAx><axId val="1"/>{}</catAx></plotArea></chart>"#,
        title("Visitors"),
        title("People"),
        title("Half"),
    ));
    let expected = [
        "Chart (stacked column): Visitors",
        "Value axis: People",
        "| Group | Half | North | South |",
        "| 2025 | H1 | 1 | 25.0% |",
        "| 2025 | H2 | 2 |  |",
        "| 2026 | H1 | 3 | 12.3% (0.12345) |",
    ];
    assert_eq!(rows(&chart), expected);
    assert!(chart.warnings.is_empty());
}

#[test]
fn dates_count_from_the_charts_own_epoch() {
    let line = series(
        "Use",
        &[&numbers("cat", "yyyy-mm-dd", &["1"]), &numbers("val", "General", &["4.4000000000000004"])],
    );
    let chart =
        converted(&format!("<date1904/><chart><plotArea><lineChart>{line}</lineChart></plotArea></chart>"));
    assert_eq!(rows(&chart)[2], "| 1904-01-02 | 4.4 |");
}

#[test]
fn bubbles_keep_their_own_x_values() {
    let bubbles = |name, x| {
        series(
            name,
            &[&numbers("xVal", "", &[x]), &numbers("yVal", "", &["7"]), &numbers("bubbleSize", "", &["9"])],
        )
    };
    let chart = plotted(&format!("<bubbleChart>{}{}</bubbleChart>", bubbles("A", "1"), bubbles("B", "2")));
    assert_eq!(
        rows(&chart)[1..],
        ["| X | A | A (size) |", "| 1 | 7 | 9 |", "| X | B | B (size) |", "| 2 | 7 | 9 |"]
    );
}

#[test]
fn labels_add_shares_and_typed_text() {
    let labels = r#"<dLbls><dLbl><idx val="1"/><tx><rich><p><r><t>Best: </t></r><fld type="VALUE"><t>[VALUE]</t></fld></p></rich></tx></dLbl>
        <showPercent val="1"/></dLbls>"#;
    let slices =
        series("Sales", &[labels, &texts("cat", &["Tea", "Milk"]), &numbers("val", "0", &["1", "2.04"])]);
    assert_eq!(
        rows(&plotted(&format!("<pieChart>{slices}</pieChart>")))[1..],
        [
            "| Category | Sales | Sales (share) | Sales (label) |",
            "| Tea | 1 | 33% |  |",
            "| Milk | 2 (2.04) | 67% | Best: 2 |"
        ]
    );
}

#[test]
fn filtered_series_are_left_out_and_named() {
    let line = |name, value| series(name, &[&numbers("val", "", &[value])]);
    let filtered =
        format!("<extLst><ext><filteredLineSeries>{}</filteredLineSeries></ext></extLst>", line("Plan", "8"));
    let chart = plotted(&format!("<lineChart>{}{filtered}</lineChart>", line("Actual", "5")));
    assert_eq!(rows(&chart)[1..], ["| Category | Actual |", "| 1 | 5 |"]);
    assert_eq!(chart.warnings, ["Series that a chart does not show are left out: Plan."]);
}

#[test]
fn a_series_without_a_cache_names_its_cells() {
    let chart = plotted(&format!(
        "<lineChart>{}</lineChart>",
        series("Use", &["<val><numRef><f>S!B2:B9</f></numRef></val>"])
    ));
    assert_eq!(
        rows(&chart)[1..],
        ["Use: values in S!B2:B9 [not read: chart data that is stored outside the chart]"]
    );
}

#[test]
fn text_drawn_over_a_chart_follows_it() {
    let shapes = format!(
        "<userShapes><relSizeAnchor><sp><txBody>{}</txBody></sp></relSizeAnchor></userShapes>",
        paragraph("Estimate")
    );
    let parts = [
        part("data.xml", "<chartSpace/>"),
        part("_rels/data.xml.rels", relations(&[("chartUserShapes", "shapes.xml")])),
        part("shapes.xml", shapes),
    ];
    assert_eq!(drawn(r#"<chart r:id="/data.xml"/>"#, &parts).text, "Chart:\n\nEstimate");
}

#[test]
fn a_waterfall_says_which_bars_are_totals() {
    let chart = converted(
        r#"<chartData><data id="0"><strDim type="cat"><lvl><pt idx="0">Costs</pt><pt idx="1">Net</pt></lvl></strDim>
        <numDim type="val"><lvl formatCode="0.0"><pt idx="0">-4</pt><pt idx="1">6</pt></lvl></numDim></data></chartData>
        <chart><title><tx><txData><v>Profit</v></txData></tx></title><plotArea><plotAreaRegion><series layoutId="waterfall">
        <tx><txData><v>EUR</v></txData></tx><dataId val="0"/><layoutPr><subtotals><idx val="1"/></subtotals></layoutPr></series>
        </plotAreaRegion></plotArea></chart>"#,
    );
    assert_eq!(
        rows(&chart),
        [
            "Chart (waterfall): Profit",
            "| Category | EUR | EUR (kind) |",
            "| Costs | -4.0 |  |",
            "| Net | 6.0 | total |"
        ]
    );
}

#[test]
fn axes_give_plain_numbers_their_meaning() {
    let line =
        series("Rate", &[&numbers("cat", "General", &["45658"]), &numbers("val", "General", &["0.5"])]);
    let chart = converted(&format!(
        r#"<chart><title/><plotArea><lineChart>{line}<axId val="1"/><axId val="2"/></lineChart>
        <dateAx><axId val="1"/><numFmt formatCode="yyyy-mm-dd" sourceLinked="1"/></dateAx>
        <valAx><axId val="2"/><numFmt formatCode="0%" sourceLinked="0"/></valAx></plotArea></chart>"#
    ));
    assert_eq!(rows(&chart), ["Chart (line): Rate", "| Category | Rate |", "| 2025-01-01 | 50% |"]);
}

#[test]
fn each_scale_names_its_series_and_statistics_are_said() {
    let extras = r#"<trendline><trendlineType val="exp"/><dispEq val="1"/></trendline>
        <errBars><errValType val="percentage"/><val val="5"/></errBars>"#;
    let sales = series("Sales", &[extras, &numbers("val", "", &["2000"])]);
    let staff = series("Staff", &[&numbers("val", "", &["3"])]);
    let chart = plotted(&format!(
        r#"<barChart>{sales}<axId val="1"/><axId val="2"/></barChart><lineChart>{staff}<axId val="1"/><axId val="3"/></lineChart>
        <catAx><axId val="1"/></catAx><valAx><axId val="2"/>{}<dispUnits><builtInUnit val="tenThousands"/></dispUnits></valAx>
        <valAx><axId val="3"/>{}</valAx>"#,
        title("EUR"),
        title("People")
    ));
    let expected = [
        "Chart (column, line):",
        "Value axis of Sales: EUR (drawn in ten thousands, given here in full)",
        "Value axis of Staff: People",
        "Error bars of Sales: 5%",
        "Trend line of Sales: exponential [not read: equation of a trend line]",
        "| Category | Sales | Staff |",
        "| 1 | 2000 | 3 |",
    ];
    assert_eq!(rows(&chart), expected);
}
