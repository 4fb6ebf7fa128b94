use crate::fixtures::zip;
use crate::office::drawing::tests::{NAMESPACES, paragraph, part, relations};
use crate::{Converted, Failure, Outcome, Remarks};

/// Places in these tests are in tenths of the slide's side.
const UNIT: i32 = 900_000;

/// A presentation whose slides share one layout and one master.
#[derive(Default)]
struct Deck {
    /// Each slide's attributes, its shapes and what follows them.
    slides: Vec<[String; 3]>,
    layout: String,
    master: String,
    extensions: String,
    parts: Vec<(String, String)>,
}

impl Deck {
    fn of(shapes: &[String]) -> Deck {
        Deck::default().slide("", shapes)
    }

    fn slide(mut self, attributes: &str, shapes: &[String]) -> Deck {
        self.slides.push([attributes.to_owned(), shapes.concat(), String::new()]);
        self
    }

    fn convert(&self, remarks: Remarks) -> Outcome<Converted> {
        let page = |tag: &str, attributes: &str, shapes: &str, rest: &str| {
            format!("<{tag} {NAMESPACES} {attributes}><cSld><spTree>{shapes}</spTree></cSld>{rest}</{tag}>")
        };
        let styles = r#"<txStyles><bodyStyle><lvl1pPr><buChar char="•"/></lvl1pPr><lvl2pPr><buAutoNum type="alphaLcParenR"/></lvl2pPr></bodyStyle></txStyles>"#;
        let mut parts = self.parts.clone();
        let names: Vec<_> = (1..=self.slides.len()).map(|number| format!("s{number}.xml")).collect();
        let mut ids = String::new();
        for (at, (name, [attributes, shapes, rest])) in names.iter().zip(&self.slides).enumerate() {
            ids += &format!(r#"<sldId r:id="{name}" id="{}"/>"#, 256 + at);
            let targets = [
                ("slideLayout", "layout.xml"),
                ("notesSlide", "notes.xml"),
                ("comments", "old.xml"),
                ("comments", "threads.xml"),
                ("image", "media/logo.png"),
            ];
            parts.push(part(&format!("ppt/{name}"), page("sld", attributes, shapes, rest)));
            parts.push(part(&format!("ppt/_rels/{name}.rels"), relations(&targets)));
        }
        let mut targets: Vec<_> = names.iter().map(|name| ("slide", name.as_str())).collect();
        targets.extend([("commentAuthors", "old-authors.xml"), ("authors", "authors.xml")]);
        let size = format!(r#"<sldSz cx="{0}" cy="{0}"/>"#, 10 * UNIT);
        parts.extend([
            part("_rels/.rels", relations(&[("officeDocument", "ppt/p.xml")])),
            part(
                "ppt/p.xml",
                format!(
                    "<presentation {NAMESPACES}><sldIdLst>{ids}</sldIdLst>{size}{}</presentation>",
                    self.extensions
                ),
            ),
            part("ppt/_rels/p.xml.rels", relations(&targets)),
            part("ppt/layout.xml", page("sldLayout", "", &self.layout, "")),
            part("ppt/_rels/layout.xml.rels", relations(&[("slideMaster", "master.xml")])),
            part("ppt/master.xml", page("sldMaster", "", &self.master, styles)),
        ]);
        crate::document(&zip(&parts), remarks)
    }

    fn read(&self) -> Converted {
        self.convert(Remarks::Shown).expect("a readable deck")
    }

    /// The lines that are not empty, parted by slashes.
    fn lines(&self) -> String {
        self.read().text.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" / ")
    }
}

fn frame([x, y, width, height]: [i32; 4]) -> String {
    format!(r#"<off x="{}" y="{}"/><ext cx="{}" cy="{}"/>"#, x * UNIT, y * UNIT, width * UNIT, height * UNIT)
}

/// A text box whose id is its text.
fn text_box(words: &str, place: [i32; 4]) -> String {
    let body = paragraph(words);
    format!(
        r#"<sp><nvSpPr><cNvPr id="{words}"/></nvSpPr><spPr><xfrm>{}</xfrm></spPr><txBody>{body}</txBody></sp>"#,
        frame(place)
    )
}

fn placeholder(attributes: &str, body: &str) -> String {
    format!("<sp><nvSpPr><cNvPr/><nvPr><ph {attributes}/></nvPr></nvSpPr><txBody>{body}</txBody></sp>")
}

fn title(words: &str) -> String {
    placeholder(r#"type="title""#, &paragraph(words))
}

fn order(boxes: &[(&str, [i32; 4])]) -> String {
    let shapes: Vec<_> = boxes.iter().map(|(words, place)| text_box(words, *place)).collect();
    Deck::of(&shapes).lines().replace("<!-- Slide 1 --> / ", "").replace(" / ", " ")
}

#[test]
fn bullets_come_from_the_layout_and_the_master() {
    let body = format!(r#"{}<p><pPr lvl="1"/><r><t>Detail</t></r></p>"#, paragraph("Point"));
    let mut deck = Deck::of(&[
        placeholder(r#"idx="1""#, &body),
        placeholder(r#"idx="2""#, &paragraph("Plain")),
        title("Plan"),
    ]);
    deck.layout = placeholder(r#"idx="1""#, &paragraph("Click to add text"))
        + &placeholder(r#"type="body" idx="2""#, "<lstStyle><lvl1pPr><buNone/></lvl1pPr></lstStyle>");
    assert_eq!(deck.read().text, "<!-- Slide 1 -->\n\n# Plan\n\n* Point\n  * a) Detail\n\nPlain");
}

#[test]
fn what_repeats_on_every_slide_is_said_once() {
    let number = r#"<fld type="slidenum"><t>‹#›</t></fld>"#;
    let footers = |words| {
        placeholder(r#"type="ftr""#, &format!("<p><r><t>{words}, page </t></r>{number}</p>"))
            + &format!("<sp><txBody><p>{number}</p></txBody></sp>")
            + &placeholder(r#"type="sldNum""#, &format!("<p>{number}</p>"))
    };
    let mut deck = Deck::default()
        .slide(r#"showMasterSp="0""#, &[title("One")])
        .slide("", &[footers("Spring"), title("Two")])
        .slide("", &[footers("Spring")])
        .slide("", &[footers("Autumn")]);
    deck.layout = text_box("Draft", [0, 0, 1, 1]) + &text_box("Design guide", [-3, 0, 2, 1]);
    deck.master = text_box("Acme", [0, 9, 1, 1]) + &text_box("Draft", [5, 9, 1, 1]) + &title("Click to edit");
    assert_eq!(
        deck.lines(),
        "<!-- Slide 1 --> / # One / <!-- Slide 2 --> / # Two / Draft / Acme / Spring, page 2 / <!-- Slide 3 --> / <!-- Slide 4 --> / Autumn, page 4"
    );
    assert!(deck.read().warnings.is_empty());
}

#[test]
fn what_is_hidden_is_left_out_and_named() {
    let hidden = text_box("March", [0, 0, 1, 1]).replace("<cNvPr", r#"<cNvPr hidden="true""#);
    let shapes = [
        hidden,
        text_box("Parked", [10, 0, 2, 1]),
        text_box("Edge", [-1, 0, 2, 1]),
        text_box("Flying", [-4, 5, 2, 1]),
    ];
    let mut deck = Deck::default().slide(r#"show="0""#, &[title("Budget")]).slide("", &shapes);
    deck.slides[1][2] = r#"<timing><animMotion><spTgt spid="Flying"/></animMotion></timing>"#.to_owned();
    assert_eq!(deck.lines(), "<!-- Slide 2 --> / Edge / Flying");
    let expected = [
        "Hidden slides are left out: 1.",
        "Hidden shapes are left out, on these slides: 2.",
        "Shapes that lie beside the slide are left out, on these slides: 2.",
    ];
    assert_eq!(deck.read().warnings, expected);
    let all_hidden = Deck::default().slide(r#"show="false""#, &[title("Budget")]).convert(Remarks::Shown);
    assert!(matches!(all_hidden, Err(Failure::NoText(why)) if why.contains("hidden")));
}

#[test]
fn white_text_is_left_out_only_where_nothing_can_lie_behind_it() {
    const WHITE: &str = r#"<solidFill><srgbClr val="FFFFFF"/></solidFill>"#;
    const NAVY: &str = r#"<solidFill><srgbClr val="000080"/></solidFill>"#;
    let set =
        |properties: &str| text_box("X", [0, 0, 3, 1]).replace("<r>", &format!("<r><rPr>{properties}</rPr>"));
    let filled = |shape: String| shape.replace("</xfrm>", &format!("</xfrm>{NAVY}"));
    let patch = |place| filled(text_box("", place));
    let is_kept = |deck: &Deck| deck.read().text.contains('X');

    let mut deck = Deck::of(&[set(WHITE), patch([0, 5, 9, 1])]);
    assert!(!is_kept(&deck));
    assert_eq!(deck.read().warnings, ["White text on a white background is left out: slide 1."]);
    deck.master = patch([0, 0, 9, 1]);
    assert!(is_kept(&deck));
    deck.slides[0][0] = r#"showMasterSp="0""#.to_owned();
    assert!(!is_kept(&deck));
    deck.slides[0][2] = "<timing><animClr/></timing>".to_owned();
    assert!(is_kept(&deck));

    let overflowing = set(WHITE).replace("<t>X", &format!("<t>{}", "X ".repeat(200)));
    for shapes in [
        filled(set(WHITE)),
        set(WHITE) + &patch([2, 0, 2, 2]),
        overflowing + &patch([0, 5, 9, 1]),
        set(&format!("{WHITE}<effectLst><outerShdw/></effectLst>")),
        set(&WHITE.replace("/>", r#"><lumMod val="50000"/></srgbClr>"#)),
        format!("</spTree><bg><bgPr>{NAVY}</bgPr></bg><spTree>{}", set(WHITE)),
    ] {
        assert!(is_kept(&Deck::of(std::slice::from_ref(&shapes))), "{shapes}");
    }

    let run = format!("<p><r><rPr>{WHITE}</rPr><t>X</t></r></p>");
    let mut deck = Deck::of(&[placeholder(r#"type="title""#, &run)]);
    assert!(!is_kept(&deck));
    deck.layout = title("Prompt").replace("<txBody>", &format!("<spPr>{NAVY}</spPr><txBody>"));
    assert!(is_kept(&deck));

    let table = |style: &str| {
        Deck::of(&[format!(
            "<graphicFrame><graphic><graphicData><tbl><tblPr>{style}</tblPr><tr><tc><txBody>{run}</txBody></tc></tr></tbl></graphicData></graphic></graphicFrame>"
        )])
    };
    assert!(!is_kept(&table("")) && is_kept(&table("<tableStyleId>{5C22544A}</tableStyleId>")));

    let themed = |light: &str| {
        let mut deck = Deck::of(&[set(r#"<solidFill><schemeClr val="lt1"/></solidFill>"#)]);
        deck.parts = vec![
            part("ppt/_rels/master.xml.rels", relations(&[("theme", "theme.xml")])),
            part("ppt/theme.xml", format!(r#"<clrScheme><lt1><srgbClr val="{light}"/></lt1></clrScheme>"#)),
        ];
        deck
    };
    assert!(!is_kept(&themed("FFFFFF")) && is_kept(&themed("FF0000")));
}

#[test]
fn an_add_ins_state_is_no_content() {
    let state = r#"<graphicFrame><graphic><graphicData><oleObj progId="TCLayout.ActiveDocument.1"/></graphicData></graphic></graphicFrame>"#;
    let slide = Deck::of(&[state.to_owned()]).read();
    assert_eq!(slide.text, "<!-- Slide 1 -->");
    assert!(slide.warnings.is_empty());
}

#[test]
fn sections_stand_before_their_first_shown_slides() {
    let mut deck = Deck::of(&[]).slide(r#"show="0""#, &[]).slide("", &[]).slide("", &[]);
    deck.extensions = r#"<extLst><sectionLst><section name="Start"><sldId id="256"/></section>
        <section name="Costs"><sldId id="257"/><sldId id="258"/><sldId id="259"/></section></sectionLst></extLst>"#
        .to_owned();
    assert_eq!(
        deck.lines(),
        "<!-- Section: Start --> / <!-- Slide 1 --> / <!-- Section: Costs --> / <!-- Slide 3 --> / <!-- Slide 4 -->"
    );
}

#[test]
fn shapes_are_read_as_they_stand() {
    assert_eq!(order(&[("c", [0, 6, 9, 1]), ("b", [5, 2, 4, 2]), ("a", [0, 2, 4, 2])]), "a b c");
    let headed_columns = [
        ("A", [0, 2, 4, 1]),
        ("B", [5, 2, 4, 1]),
        ("a", [0, 3, 4, 5]),
        ("b", [5, 3, 4, 5]),
        ("intro", [0, 0, 9, 1]),
    ];
    assert_eq!(order(&headed_columns), "intro A a B b");
    let (a, b, c, d) = (("a", [0, 0, 2, 1]), ("b", [5, 0, 2, 1]), ("c", [0, 2, 2, 1]), ("d", [5, 2, 2, 1]));
    assert_eq!(order(&[d, c, b, a]), "a b c d");
    assert_eq!(order(&[a, c, b, d]), "a c b d");
    assert_eq!(order(&[("label", [4, 4, 1, 1]), ("ground", [0, 0, 9, 9])]), "ground label");
}

#[test]
fn a_group_places_its_members() {
    let inner = frame([100, 100, 40, 10]).replace("off", "chOff").replace("ext", "chExt");
    let members = text_box("right", [100, 100, 10, 10]) + &text_box("left", [130, 100, 10, 10]);
    let group = format!(
        r#"<grpSp><grpSpPr><xfrm flipH="1">{}{inner}</xfrm></grpSpPr>{members}</grpSp>"#,
        frame([0, 5, 4, 1])
    );
    let deck = Deck::of(&[text_box("below", [0, 8, 4, 1]), group, text_box("above", [0, 0, 4, 1])]);
    assert_eq!(deck.lines(), "<!-- Slide 1 --> / above / left / right / below");
}

#[test]
fn connectors_say_what_leads_to_what() {
    let connector = |start, end, tip| {
        format!(
            r#"<cxnSp><nvCxnSpPr><cNvCxnSpPr><stCxn id="{start}"/><endCxn id="{end}"/></cNvCxnSpPr></nvCxnSpPr>
            <spPr><ln><{tip} type="triangle"/></ln></spPr></cxnSp>"#
        )
    };
    let deck = Deck::of(&[
        connector("Order", "Pay", "tailEnd"),
        connector("Order", "Pay", "headEnd"),
        connector("Order", "Nothing", "tailEnd"),
        text_box("Order", [0, 0, 1, 1]),
        text_box("Pay", [3, 0, 1, 1]),
    ]);
    assert_eq!(
        deck.lines(),
        "<!-- Slide 1 --> / Order / Pay / Connections: / * Order → Pay / * Pay → Order / * 1 more: [not read: connection with an unclear end]"
    );
}

#[test]
fn a_loose_arrow_joins_the_shapes_that_it_touches() {
    let line = |place, tip| {
        format!(
            r#"<sp><spPr><xfrm flipH="1">{}</xfrm><prstGeom prst="line"/><ln>{tip}</ln></spPr></sp>"#,
            frame(place)
        )
    };
    let tip = r#"<tailEnd type="arrow"/>"#;
    let deck = Deck::of(&[
        text_box("Low", [0, 4, 2, 2]),
        text_box(" ", [5, 0, 4, 4]),
        text_box("High", [6, 1, 2, 2]),
        line([2, 2, 3, 3], tip),
        line([2, 2, 3, 3], ""),
        line([3, 2, 2, 3], tip),
    ]);
    assert_eq!(
        deck.lines(),
        "<!-- Slide 1 --> / High / Low / Connections: / * High → Low / * 1 more: [not read: connection with an unclear end]"
    );
}

#[test]
fn an_arrow_that_stops_short_joins_the_shape_that_it_plainly_points_at() {
    // These places are in tenths of the boxes' unit.
    let line = |place: [i32; 4], tip: &str| {
        let [x, y, width, height] = place.map(|length| length * UNIT / 10);
        format!(
            r#"<cxnSp><spPr><xfrm><off x="{x}" y="{y}"/><ext cx="{width}" cy="{height}"/></xfrm><ln><tailEnd type="{tip}"/></ln></spPr></cxnSp>"#
        )
    };
    let connections = |lines: &[String]| {
        let filled_placeholder =
            text_box("B", [5, 0, 2, 2]).replace("</nvSpPr>", "<nvPr><ph/></nvPr></nvSpPr><style/>");
        let boxes = [text_box("A", [0, 0, 2, 2]), filled_placeholder, text_box("C", [5, 2, 2, 4])];
        let lines = Deck::of(&[&boxes, lines].concat()).lines();
        lines.split_once("Connections: / * ").map(|(_, list)| list.to_owned()).unwrap_or_default()
    };
    assert_eq!(connections(&[line([22, 10, 26, 0], "arrow")]), "A → B");
    assert_eq!(connections(&[line([10, 22, 0, 28], "none"), line([10, 50, 38, 0], "arrow")]), "A → C");
    let [too_short, between_two] = [[22, 10, 20, 0], [22, 10, 26, 10]];
    assert_eq!(connections(&[line(too_short, "arrow"), line(between_two, "arrow")]), "");
    assert_eq!(connections(&[line([10, 22, 0, 40], "none"), line([10, 62, 50, 0], "arrow")]), "");
}

#[test]
fn pictures_are_described_and_films_and_ink_are_marked() {
    let picture = |description, medium| {
        format!(
            r#"<pic><nvPicPr><cNvPr descr="{description}"/><nvPr>{medium}</nvPr></nvPicPr><blipFill><blip r:embed="media/logo.png"/></blipFill></pic>"#
        )
    };
    let deck =
        Deck::of(&[picture("Our logo", ""), picture("A tour", "<videoFile/>"), "<contentPart/>".repeat(3)]);
    assert_eq!(
        deck.lines(),
        "<!-- Slide 1 --> / ![Our logo](logo.png) / [not read: video] / Description: A tour / [not read: ink]"
    );
}

#[test]
fn notes_and_comments_are_remarks() {
    let mut deck = Deck::of(&[title("Plan"), text_box("Price", [0, 0, 1, 1])]);
    let notes = placeholder(r#"type="body""#, &paragraph("Smile"))
        + &placeholder(r#"type="hdr""#, &paragraph("Header"));
    let thread = format!(
        r#"<cmLst><cm authorId="B" status="resolved"><spMk id="Price"/><replyLst><reply authorId="B"><txBody>{}</txBody></reply></replyLst>
        <txBody>{}</txBody></cm></cmLst>"#,
        paragraph("Yes"),
        paragraph("Sure?")
    );
    deck.parts = vec![
        part("ppt/notes.xml", format!("<notes><cSld><spTree>{notes}</spTree></cSld></notes>")),
        part("ppt/old.xml", r#"<cmLst><cm authorId="0"><text>Too long</text></cm></cmLst>"#),
        part("ppt/old-authors.xml", r#"<cmAuthorLst><cmAuthor id="0" name="Ann"/></cmAuthorLst>"#),
        part("ppt/threads.xml", thread),
        part("ppt/authors.xml", r#"<authorLst><author id="B" name="Bo"/></authorLst>"#),
    ];
    assert_eq!(
        deck.lines(),
        "<!-- Slide 1 --> / # Plan / Price[^comment-1][^comment-2] / [^comment-3] / ### Notes / Smile / \
        [^comment-1]: Bo: (resolved) Sure? / [^comment-2]: Bo: (reply) Yes / [^comment-3]: Ann: Too long"
    );
    let commented = deck.convert(Remarks::Commented).expect("a readable deck").text;
    let public: Vec<_> =
        commented.lines().filter(|line| !line.is_empty() && !line.starts_with("<!--")).collect();
    assert_eq!(public, ["# Plan", "Price"]);
    assert!(
        commented.contains("<!-- Speaker notes: Smile -->")
            && commented.contains("<!-- Comment by Ann: Too long -->")
    );
}

#[test]
fn a_picture_tells_nothing_of_its_authors_disk() {
    let picture = |target| {
        format!(
            r#"<pic><nvPicPr><cNvPr descr="C:\Users\ann\a.png" title="Pump"/></nvPicPr><blipFill><blip r:link="{target}"/></blipFill></pic>"#
        )
    };
    let targets = ["file:///C:%5CUsers%5Cann%5Ca.png", "https://example.org/b.png"];
    let links = relations(&targets.map(|target| ("image", target)));
    let mut deck = Deck::of(&[]);
    deck.master = targets.map(picture).concat().replacen("Pump", "Valve", 1);
    deck.parts.push(part("ppt/_rels/master.xml.rels", links));
    assert_eq!(deck.lines(), "<!-- Slide 1 --> / ![Valve](image) / ![Pump](b.png)");
}
