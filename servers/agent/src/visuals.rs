//! Figures in answers: which kinds a model is told that it may use, and how it writes each.

use schemars::JsonSchema;
use serde::Deserialize;

const SKETCH: &str = "- A sketch: box-drawing characters in a ```text block, at most 80 columns wide.";
const DIAGRAM: &str = "- A diagram of a structure or a flow: Mermaid in a ```mermaid block. Put labels in double quotes, without HTML.";
const CHART: &str = r#"- A chart: a Chart.js configuration in a ```chart block, as strict JSON with no functions: {"type": "bar", "data": {"labels": ["a"], "datasets": [{"label": "n", "data": [1]}]}}"#;
const MAP: &str = r#"- A map: JSON in a ```leaflet block: {"center": [38.7, -9.1], "zoom": 11, "markers": [{"lat": 38.7, "lon": -9.1, "popup": "text", "icon": "red"}], "layers": [{"type": "polyline", "points": [[38.7, -9.1], [38.8, -9.2]]}]}"#;
const MATHS: &str = "- A formula: LaTeX between $ and $ in a line, or between $$ and $$ on its own.";
const SVG: &str = "- An illustration or infographic: one <svg> with a viewBox in a ```svg block, with no script and nothing from an address.";
const TERMINAL_CHART: &str = r#"- A chart in the terminal: JSON in a ```oafPrintChart block: {"type": "line", "title": "text", "labels": ["a", "b"], "data": [1, 2]}. `data` is numbers for bars, sparkline and histogram; numbers or a map of named lists for line, boxplot and heatmap; [x, y] pairs for scatter; [start, end] pairs of numbers or dates for timeline; {label, value, target, max} maps for bullet; {values, xLabels, yLabels} with rows of ok, warn or error for statusmatrix."#;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Visuals {
    /// Have the model sketch with text characters.
    #[serde(default)]
    pub useascii: bool,
    /// Have it write Mermaid diagrams. The web UI draws these, and those of the next four.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["usemermaid"]))]
    usediagrams: bool,
    /// Chart.js charts.
    #[serde(default)]
    pub usecharts: bool,
    /// Leaflet maps.
    #[serde(default)]
    pub usemaps: bool,
    /// LaTeX formulas.
    #[serde(default)]
    pub usemath: bool,
    /// SVG pictures.
    #[serde(default)]
    usesvg: bool,
    /// Both `usesvg` and `usediagrams`.
    #[serde(default)]
    pub usevectors: bool,
}

impl Visuals {
    pub fn has_diagrams(self) -> bool {
        self.usediagrams || self.usevectors
    }

    pub fn has_svg(self) -> bool {
        self.usesvg || self.usevectors
    }

    /// A section of the prompt.
    pub(crate) fn guidance(self, has_terminal_charts: bool) -> Option<String> {
        let kinds = [
            (self.useascii, SKETCH),
            (self.has_diagrams(), DIAGRAM),
            (self.usecharts, CHART),
            (self.usemaps, MAP),
            (self.usemath, MATHS),
            (self.has_svg(), SVG),
            (has_terminal_charts, TERMINAL_CHART),
        ];
        let lines: Vec<_> = kinds.into_iter().filter_map(|(is_on, line)| is_on.then_some(line)).collect();
        (!lines.is_empty()).then(|| {
            format!(
                "# Figures\nWhere a figure says it better than words, put one in the answer.\n{}",
                lines.join("\n")
            )
        })
    }
}
