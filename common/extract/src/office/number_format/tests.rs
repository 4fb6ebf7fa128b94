use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Thursday, 9 January 2025.
const DAY: f64 = 45666.0;

#[track_caller]
fn check(cases: &[(f64, &str, &str)]) {
    for (value, code, expected) in cases {
        assert_eq!(
            NumberFormat::parse(code).show(*value, false).with_exact(),
            *expected,
            "{value} as {code}"
        );
    }
}

#[test]
fn a_number_reads_as_displayed_with_its_value_where_that_is_rounded() {
    check(&[
        (12.3456, "0.00", "12.35 (12.3456)"),
        (2.675, "0.00", "2.68 (2.675)"),
        (999.999, "#,##0.00", "1,000.00 (999.999)"),
        (-1234.5, "$#,##0.00", "-$1,234.50"),
        (-0.001, "0.00", "0.00 (-0.001)"),
        (0.125, "0.0%", "12.5%"),
        (0.07, "0%", "7%"),
        (501.0, "00000", "00501"),
        (480.0, "#,##0.00\\ [$€-40C]", "480.00 €"),
        (3.5, ".00", "3.50"),
        (0.5, "#.##", ".5"),
        (5551234567.0, "(000) 000-0000", "(555) 123-4567"),
        (2.5, "0.0 m", "2.5 m"),
        (1200.0, "USD #,##0", "USD 1,200"),
        (2.5, "General\" kg\"", "2.5 kg"),
        (42.0, "@", "42"),
    ]);
}

#[test]
fn general_in_another_language_is_no_date() {
    for code in ["GENERAL", "Standard", "Estándar", "Geral", "Generale", "Основной", "G/標準", "G/通用格式"]
    {
        check(&[(12.5, code, "12.5")]);
    }
    check(&[
        (12.5, "G/標準\"円\"", "12.5円"),
        (DAY, "yyyyMMdd", "20250109"),
        (DAY, "yyyymmddThhmm", "20250109T0000"),
        (DAY, "yyyy年m月d日", "2025年1月9日"),
    ]);
}

#[test]
fn the_error_of_binary_fractions_is_not_shown() {
    check(&[
        (0.1 + 0.2, "General", "0.3"),
        (100.1 - 100.0, "General", "0.1"),
        (1000000.1 - 1000000.0, "0.00", "0.10"),
        (0.1 + 0.2 - 0.3, "0.00", "0.00"),
        (f64::from(2.1f32), "0.00", "2.10"),
        (1.602176634e-19, "0.00", "0.00 (1.602176634E-19)"),
        (1.0 / 3.0, "General", "0.333333333333333"),
        (1000000000000.01, "General", "1000000000000.01"),
        (1.0000001, "General", "1.0000001"),
        (-1e300, "General", "-1E+300"),
    ]);
}

#[test]
fn sections_and_conditions_choose_the_form() {
    let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
    let scaled = r#"[>=1000000]0.0,,"M";[>=1000]0,"K";0"#;
    check(&[
        (-5.0, accounting, "$(5.00)"),
        (0.0, accounting, "$-"),
        (-5.0, "0;[Red]0", "5 (-5)"),
        (1.0, r#""Yes";;"No""#, "Yes (1)"),
        (0.0, "0;-0;;@", ""),
        (7.0, ";;;", ""),
        (2_500_000.0, scaled, "2.5M (2500000)"),
        (12_345.0, scaled, "12K (12345)"),
        (-12.0, scaled, "-12"),
        (150.5, "[>100]General;0", "150.5"),
        (-3.0, "[>100]0.0;0", "-3"),
        (-3.0, "[<0](0);0", "(3)"),
    ]);
}

#[test]
fn fractions_and_exponents() {
    check(&[
        (1.25, "# ?/?", "1 1/4"),
        (-0.75, "# ??/??", "-3/4"),
        (2.99, "# ?/?", "3 (2.99)"),
        (0.0, "# ?/?", "0"),
        (2.5, "?/?", "5/2"),
        (1.5, "# ??/16\\\"", "1 8/16\""),
        (0.3, "# ?/10", "3/10"),
        (12345.0, "0.00E+00", "1.23E+04 (12345)"),
        (0.00012, "0.0E-0", "1.2E-4"),
        (99999.0, "0.0E+0", "1.0E+5 (99999)"),
        (47000.0, "##0.0E+0", "47.0E+3"),
    ]);
}

#[test]
fn a_date_has_its_iso_form_where_it_is_ambiguous_or_partial() {
    check(&[
        (DAY, built_in(14), "2025-01-09"),
        (DAY + 0.5, built_in(22), "2025-01-09 12:00:00"),
        (DAY, built_in(31), "2025-01-09"),
        (DAY, "dd/mm/yyyy", "09/01/2025 (2025-01-09)"),
        (DAY, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "Thursday, January 09, 2025"),
        (DAY, "mmm-yy", "Jan-25 (2025-01-09)"),
        (DAY, "dddd, mmmm d, yyyy;@", "Thursday, January 9, 2025"),
        (DAY + 0.75, "YYYY-MM-DD", "2025-01-09 (2025-01-09 18:00:00)"),
        (DAY + 0.75, "yyyy-mm-dd h:mm AM/PM", "2025-01-09 6:00 PM"),
        (DAY, "[$-40C]dddd d mmmm yyyy", "jeudi 9 janvier 2025"),
        (DAY, "[$-de-DE]d. mmmm yyyy", "9. Januar 2025"),
        (DAY, "[$-411]ggge\"年\"m\"月\"d\"日\"", "令和7年1月9日 (2025-01-09)"),
        (DAY, "[$-1060401]d/m/yyyy", "2025-01-09"),
        (59.0, "yyyy-mm-dd", "1900-02-28"),
        (61.0, "yyyy-mm-dd", "1900-03-01"),
        (-1.0, "yyyy-mm-dd", "1899-12-29 (-1)"),
        (2958466.0, "yyyy-mm-dd", "2958466"),
    ]);
    assert_eq!(display(DAY - 1462.0, "ddd d mmm yyyy", true), "Thu 9 Jan 2025");
    assert_eq!(serial("2025-01-09T12:00:00Z", false), Some(DAY + 0.5));
    assert_eq!(serial("06:00:00", false), Some(0.25));
}

#[test]
fn times_and_durations() {
    check(&[
        (0.0, "h:mm AM/PM", "12:00 AM"),
        (1.5, "[h]:mm", "36:00"),
        (1.5, "h:mm", "12:00 (36:00:00)"),
        (DAY + 0.5, "h:mm", "12:00 (2025-01-09 12:00:00)"),
        (-0.0625, "[h]:mm", "-1:30"),
        (90.25 / 86400.0, "mm:ss.00", "01:30.25"),
        (90.0 / 86400.0, "h:mm", "0:01 (00:01:30)"),
        (0.0625, "[mm]:ss", "90:00"),
        (2.9999999999, "[h]:mm:ss", "72:00:00"),
    ]);
}

#[test]
fn a_text_section_surrounds_or_hides_text() {
    let around = |code| NumberFormat::parse(code).around_text();
    assert_eq!(around("\"Dr \"@\"!\""), ("Dr ".into(), Some("!".into())));
    assert_eq!(around("0.00"), ("".into(), Some("".into())));
    assert_eq!(around(";;;"), ("".into(), None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn any_code_takes_any_number(code in r#"[0#?.,;%/Ee+\[\]$<=hmsdyg"\\_*@ 19é-]{0,12}"#, value: f64, small in -9e4..9e4) {
        for value in [value, small] {
            prop_assert!(display(value, &code, false).len() < 2000);
        }
    }

    #[test]
    fn the_value_can_always_be_read_back(thousandths in -10_000_000..10_000_000) {
        let value = f64::from(thousandths) / 1000.0;
        let shown = NumberFormat::parse("#,##0.00").show(value, false);
        prop_assert_eq!(shown.exact.unwrap_or(shown.text).replace(',', "").parse(), Ok(value));
    }
}
