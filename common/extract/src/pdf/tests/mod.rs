//! Each test draws a small PDF, and compares the Markdown.

mod check_boxes;
mod encryption;
mod files;
mod headers;
mod layout;
mod ligatures;
mod pictures;
mod text;

use super::pages::Reading;
use crate::Outcome;
use crate::model::Remarks;

/// The fonts `F` (Helvetica), `B` (its bold) and `M` (Courier) are always there.
#[derive(Default)]
struct Sample<'s> {
    pages: &'s [&'s str],
    /// These objects are numbered from 10. The pages are numbered from 100, in steps of two.
    objects: &'s [&'s str],
    fonts: &'s str,
    resources: &'s str,
    /// More entries for each page, and for the catalog.
    page: &'s str,
    catalog: &'s str,
}

fn stream(entries: &str, content: &str) -> String {
    format!("<< {entries} /Length {} >>\nstream\n{content}\nendstream", content.len())
}

impl Sample<'_> {
    fn bytes(&self) -> Vec<u8> {
        let Sample { pages, objects, fonts, resources, page, catalog } = self;
        let kids: String = (0..pages.len()).map(|at| format!("{} 0 R ", 100 + 2 * at)).collect();
        let font =
            |name| format!("<< /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >>");
        let mut all = vec![
            (1, format!("<< /Type /Catalog /Pages 2 0 R {catalog} >>")),
            (2, format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len())),
            (3, font("Helvetica")),
            (4, font("Helvetica-Bold")),
            (5, font("Courier")),
        ];
        all.extend((10..).zip(objects.iter().map(|object| object.to_string())));
        for (number, content) in (100..).step_by(2).zip(*pages) {
            let resources = format!("<< /Font << /F 3 0 R /B 4 0 R /M 5 0 R {fonts} >> {resources} >>");
            let entries =
                format!("/MediaBox [0 0 600 800] /Resources {resources} /Contents {} 0 R", number + 1);
            all.push((number, format!("<< /Type /Page /Parent 2 0 R {entries} {page} >>")));
            all.push((number + 1, stream("", content)));
        }
        let mut file = "%PDF-1.7\n".to_owned();
        let mut table = "xref\n0 1\n0000000000 65535 f \n".to_owned();
        for (number, object) in all {
            table += &format!("{number} 1\n{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        format!("{file}{table}trailer\n<< /Size 999 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
            .into()
    }

    fn outcome(&self) -> Outcome<Reading> {
        super::convert(self.bytes(), Remarks::Shown)
    }

    fn reading(&self) -> Reading {
        self.outcome().expect("a readable sample")
    }

    /// Without the mark of the first page.
    fn text(&self) -> String {
        self.reading().converted.text.trim_start_matches("<!-- Page 1 -->").trim().to_owned()
    }
}

fn text_of(content: &str) -> String {
    Sample { pages: &[content], ..Sample::default() }.text()
}

/// `font` is a name and a size. `down` is measured from the top of the page.
fn set(font: &str, x: usize, down: usize, text: &str) -> String {
    format!("BT /{font} Tf {x} {} Td ({text}) Tj ET\n", 800 - down)
}

fn at(x: usize, down: usize, text: &str) -> String {
    set("F 10", x, down, text)
}

/// Lines of 10 points, 12 apart.
fn lines(x: usize, down: usize, lines: &[&str]) -> String {
    lines.iter().enumerate().map(|(number, line)| at(x, down + 12 * number, line)).collect()
}

/// A picture of one grey pixel that fills the page.
const SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q\n";
