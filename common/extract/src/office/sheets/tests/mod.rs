mod binary;
mod cells;
mod objects;

use crate::fixtures::{RELATIONSHIPS, relations, zip};
use crate::{Converted, Outcome, Remarks, document};

/// An `.xlsx` file. Its relations have the ids `r0`, `r1` and so on.
#[derive(Default)]
struct Book<'b> {
    /// The attributes of each sheet's entry, and the content of its part.
    sheets: Vec<(&'b str, String)>,
    /// More of the workbook's own part.
    settings: &'b str,
    /// The kind, name and content of the workbook's other parts.
    parts: Vec<(&'b str, &'b str, String)>,
    /// The kind, name and content of the first sheet's parts.
    sheet_parts: Vec<(&'b str, &'b str, String)>,
}

impl<'b> Book<'b> {
    fn of(content: impl Into<String>) -> Book<'b> {
        Book { sheets: vec![(r#"name="S""#, content.into())], ..Book::default() }
    }

    /// The nth code is that of the style n, counting from 1.
    fn with_formats(mut self, codes: &[&str]) -> Book<'b> {
        let mut formats = String::new();
        let mut styles = String::new();
        for (id, code) in (164..).zip(codes) {
            formats += &format!("<numFmt numFmtId='{id}' formatCode='{code}'/>");
            styles += &format!("<xf numFmtId='{id}'/>");
        }
        let part =
            format!("<styleSheet><numFmts>{formats}</numFmts><cellXfs><xf/>{styles}</cellXfs></styleSheet>");
        self.parts.push(("styles", "styles.xml", part));
        self
    }

    fn convert(&self, remarks: Remarks) -> Outcome<Converted> {
        let names: Vec<_> = (0..self.sheets.len()).map(|at| format!("s{at}.xml")).collect();
        let mut targets: Vec<_> = names.iter().map(|name| ("worksheet", name.as_str())).collect();
        targets.extend(self.parts.iter().map(|(kind, name, _)| (*kind, *name)));
        let sheet_targets: Vec<_> = self.sheet_parts.iter().map(|(kind, name, _)| (*kind, *name)).collect();
        let mut files = vec![
            ("_rels/.rels".to_owned(), relations(&[("officeDocument", "xl/workbook.xml")])),
            ("xl/_rels/workbook.xml.rels".to_owned(), relations(&targets)),
            ("xl/_rels/s0.xml.rels".to_owned(), relations(&sheet_targets)),
        ];
        let mut entries = String::new();
        for (at, (attributes, content)) in self.sheets.iter().enumerate() {
            entries += &format!("<sheet {attributes} r:id='r{at}'/>");
            files.push((format!("xl/s{at}.xml"), format!("<worksheet>{content}</worksheet>")));
        }
        let main = format!(
            "<workbook xmlns:r='{RELATIONSHIPS}'><sheets>{entries}</sheets>{}</workbook>",
            self.settings
        );
        files.push(("xl/workbook.xml".to_owned(), main));
        for (_, name, content) in self.parts.iter().chain(&self.sheet_parts) {
            files.push((format!("xl/{name}"), content.clone()));
        }
        document(&zip(&files), remarks)
    }

    fn lines(&self) -> Vec<String> {
        lines(self.convert(Remarks::Shown).unwrap())
    }
}

/// The text without its empty lines and its tables' rules, and then the warnings.
fn lines(converted: Converted) -> Vec<String> {
    let lines = converted.text.lines().filter(|line| !line.is_empty() && !line.starts_with("| ---"));
    lines.map(str::to_owned).chain(converted.warnings).collect()
}

/// Rows of cells between bars. A cell is XML, a number, a formula or a text.
fn rows(rows: &[&str]) -> String {
    let cell = |cell: &str| match cell {
        "" => "<c/>".to_owned(),
        _ if cell.starts_with('<') => cell.to_owned(),
        _ if cell.starts_with('=') => format!("<c><f>{}</f><v/></c>", &cell[1..]),
        _ if cell.parse::<f64>().is_ok() => format!("<c><v>{cell}</v></c>"),
        _ => format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"),
    };
    let row = |row: &&str| match row.strip_prefix("hidden:") {
        Some(row) => format!("<row hidden='1'>{}</row>", row.split('|').map(cell).collect::<String>()),
        None => format!("<row>{}</row>", row.split('|').map(cell).collect::<String>()),
    };
    format!("<sheetData>{}</sheetData>", rows.iter().map(row).collect::<String>())
}
