use super::*;

#[test]
fn notes_and_threads_stand_at_their_cells_and_can_be_cut() {
    let notes = "<comments><authors><author>Ada</author><author>tc={1}</author></authors><commentList>\
        <comment ref='B1' authorId='0'><text><r><rPr><b/></rPr><t>Ada:</t></r><r><t>\nPer dozen</t></r></text></comment>\
        <comment ref='C1' authorId='1'><text><t>A copy</t></text></comment>\
        <comment ref='A2' authorId='0'><text><t>secret</t></text></comment></commentList></comments>";
    let threads = "<ThreadedComments><threadedComment ref='C1' personId='p' done='1'><text>Why?</text></threadedComment>\
        <threadedComment ref='C1' personId='p'><text>Because</text></threadedComment></ThreadedComments>";
    let mut book = Book::of(rows(&["Hinge|3", "hidden:"]));
    book.parts.push((
        "person",
        "persons.xml",
        "<personList><person id='p' displayName='Bo'/></personList>".into(),
    ));
    book.sheet_parts =
        vec![("comments", "notes.xml", notes.into()), ("threadedComment", "threads.xml", threads.into())];
    assert_eq!(
        book.lines()[1..],
        [
            "| Hinge | 3[^comment-1] | [^comment-2][^comment-3] |",
            "[^comment-1]: Ada: Per dozen",
            "[^comment-2]: Bo: Why? (resolved)",
            "[^comment-3]: Bo: Because",
            "Hidden or filtered rows are left out: S (2).",
        ]
    );
    assert!(
        book.convert(Remarks::Commented).unwrap().text.contains("| 3 <!-- Comment by Ada: Per dozen --> |")
    );
}

#[test]
fn headers_and_footers_lose_their_codes() {
    let margins = "<headerFooter><oddHeader>&amp;L&amp;\"Arial,Bold\"&amp;12R&amp;&amp;D&amp;C&amp;KFF0000Draft&amp;R&amp;A</oddHeader>\
        <oddFooter>&amp;P</oddFooter><evenFooter>Unused</evenFooter></headerFooter>";
    assert_eq!(Book::of(rows(&["a"]) + margins).lines(), ["## S", "Header: R&D · Draft", "| a |"]);
}

#[test]
fn controls_stand_in_the_rows_that_they_answer() {
    let shape = |kind: &str, row: u32, text: &str, data: &str| {
        format!(
            "<v:shape><v:textbox><div>{text}</div></v:textbox><x:ClientData ObjectType='{kind}'>\
             <x:Anchor>1, 0, {}, 18, 2, 0, {}, 1</x:Anchor>{data}</x:ClientData></v:shape>",
            row - 1,
            row + 1
        )
    };
    let shapes = [
        shape("Checkbox", 1, "In<br>full", "<x:Checked>1</x:Checked>"),
        shape("Radio", 2, "", ""),
        shape("Drop", 3, "", "<x:FmlaRange>$A$2:$A$3</x:FmlaRange><x:Sel>2</x:Sel>"),
        shape("Button", 1, "Send", ""),
    ];
    let mut book = Book::of(rows(&["Step|Answer", "Paid", "Sent", "Next"]));
    book.sheet_parts.push(("vmlDrawing", "shapes.vml", format!("<xml>{}</xml>", shapes.concat())));
    assert_eq!(
        book.lines()[2..],
        ["| Paid | ☒ In full |", "| Sent | ☐ |", "| Next | Sent |", "Button: Send"]
    );
}

#[test]
fn drawings_follow_the_table_and_a_damaged_one_costs_only_itself() {
    let anchor = |from: u32, to: u32, shape: &str| {
        format!(
            "<twoCellAnchor><from><col>1</col><row>{from}</row></from><to><col>2</col><row>{to}</row></to>{shape}</twoCellAnchor>"
        )
    };
    let text = |properties: &str, text: &str| {
        format!("<sp><nvSpPr><cNvPr {properties}/></nvSpPr><txBody><p><r><t>{text}</t></r></p></txBody></sp>")
    };
    let anchors = [
        anchor(9, 12, &format!("<grpSp>{}</grpSp>", text("", "Lower"))),
        anchor(2, 4, &text("", "Upper")),
        anchor(2, 4, &text("hidden='1'", "secret")),
        anchor(0, 0, "<pic><nvPicPr><cNvPr descr='A hinge'/></nvPicPr></pic>"),
    ];
    let mut book = Book::of(rows(&["Hinge"]));
    book.sheet_parts.push(("drawing", "drawing.xml", format!("<wsDr>{}</wsDr>", anchors.concat())));
    book.sheet_parts.push(("comments", "notes.xml", "<comments>".into()));
    assert_eq!(
        book.lines()[1..6],
        [
            "| Hinge | ![A hinge](image) |",
            "Upper",
            "Lower",
            "[not read: damaged notes]",
            "Hidden shapes and controls are left out: S."
        ]
    );
}

#[test]
fn a_picture_in_a_cell_is_no_error() {
    let metadata = "<metadata><futureMetadata name='XLRICHVALUE'><bk><rvb i='0'/></bk></futureMetadata>\
        <valueMetadata><bk><rc t='1' v='0'/></bk></valueMetadata></metadata>";
    let mut book = Book::of(rows(&["<c t='e' vm='1'><v>#VALUE!</v></c>"]));
    book.parts = vec![
        ("sheetMetadata", "metadata.xml", metadata.into()),
        ("rdRichValue", "values.xml", "<rvData><rv s='0'><v>A latch</v></rv></rvData>".into()),
        (
            "rdRichValueStructure",
            "kinds.xml",
            "<rvStructures><s t='_localImage'><k n='Text'/></s></rvStructures>".into(),
        ),
    ];
    assert_eq!(book.lines()[1..], ["| ![A latch](image) |"]);
}
