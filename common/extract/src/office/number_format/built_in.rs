//! The formats that a file names by a number alone.

/// The code of a built-in format. A date whose form depends on the reader's system is given in ISO form.
pub fn built_in(id: u32) -> &'static str {
    match id {
        1 | 59 => "0",
        2 | 60 => "0.00",
        3 | 61 => "#,##0",
        4 | 62 => "#,##0.00",
        // Excel stores the codes of its currency formats, so these serve for the files of libraries.
        5 | 6 | 63 | 64 => "$#,##0_);($#,##0)",
        7 | 8 | 65 | 66 => "$#,##0.00_);($#,##0.00)",
        9 | 67 => "0%",
        10 | 68 => "0.00%",
        11 => "0.00E+00",
        12 | 69 => "# ?/?",
        13 | 70 => "# ??/??",
        14 | 22 | 27..=31 | 34..=36 | 50..=58 | 71..=74 | 77 | 81 => "[$-x-iso]yyyy-mm-dd",
        15 => "d-mmm-yy",
        16 => "d-mmm",
        17 => "mmm-yy",
        18 => "h:mm AM/PM",
        19 => "h:mm:ss AM/PM",
        20 | 32 | 75 => "h:mm",
        21 | 33 | 76 => "h:mm:ss",
        37 | 38 => "#,##0_);(#,##0)",
        39 | 40 => "#,##0.00_);(#,##0.00)",
        41 => r#"#,##0;(#,##0);"-";@"#,
        42 => r#"$#,##0;$(#,##0);$"-";@"#,
        43 => r#"#,##0.00;(#,##0.00);"-";@"#,
        44 => r#"$#,##0.00;$(#,##0.00);$"-";@"#,
        45 | 78 => "mm:ss",
        46 | 79 => "[h]:mm:ss",
        47 | 80 => "mm:ss.0",
        48 => "##0.0E+0",
        49 => "@",
        _ => "General",
    }
}
