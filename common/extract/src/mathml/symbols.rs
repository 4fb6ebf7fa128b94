//! LaTeX's names for the characters of a formula.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

/// Each is a character, and then the name of its command.
const COMMANDS: &str = "αalpha βbeta γgamma δdelta ϵepsilon εvarepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa \
    λlambda μmu νnu ξxi πpi ρrho σsigma τtau υupsilon ϕphi φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda \
    ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega ∑sum ∏prod ∐coprod ∫int ∬iint ∭iiint ∮oint ⋃bigcup ⋂bigcap ⨁bigoplus \
    ⨂bigotimes ±pm ∓mp ×times ÷div ⋅cdot ·cdot ∘circ ⋆star ⊕oplus ⊗otimes ≤le ≥ge ≠ne ≈approx ≡equiv ∼sim ≃simeq \
    ≅cong ∝propto ≪ll ≫gg ∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∪cup ∩cap ∖setminus ∅emptyset \
    ∧wedge ∨vee ¬neg ∀forall ∃exists ∞infty ∂partial ∇nabla →to ←leftarrow ↔leftrightarrow ⇒Rightarrow \
    ⇐Leftarrow ⇔Leftrightarrow ↦mapsto …ldots ⋯cdots ⋮vdots ⋱ddots ⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil \
    ∣mid ∥parallel ⊥perp ∠angle ℏhbar ℓell \\backslash";

/// A character without a command stays as it is.
pub fn symbol(c: char) -> String {
    static NAMES: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
        let entry = |entry: &'static str| {
            let mut rest = entry.chars();
            Some((rest.next()?, rest.as_str()))
        };
        COMMANDS.split(' ').filter_map(entry).collect()
    });
    match c {
        '\u{2061}'..='\u{2064}' | '\u{200b}' => String::new(),
        '−' => "-".to_owned(),
        '∗' => "*".to_owned(),
        '′' => "'".to_owned(),
        '″' => "''".to_owned(),
        '{' | '}' | '$' | '%' | '&' | '#' | '_' => format!("\\{c}"),
        'ℎ' | 'ℂ' | 'ℕ' | 'ℙ' | 'ℚ' | 'ℝ' | 'ℤ' | '\u{1d400}'..='\u{1d7ff}' => letter(c),
        _ => NAMES.get(&c).map_or_else(|| c.to_string(), |name| format!("\\{name}")),
    }
}

/// A letter of Unicode's mathematical alphabets. Italics are a formula's usual style.
fn letter(c: char) -> String {
    let plain: String = [c].into_iter().nfkc().filter(|plain| *plain != c).map(symbol).collect();
    let command = match c {
        '\u{1d400}'..='\u{1d433}' | '\u{1d7ce}'..='\u{1d7d7}' => "mathbf",
        '\u{1d468}'..='\u{1d49b}' | '\u{1d6a8}'..='\u{1d6e1}' | '\u{1d71c}'..='\u{1d755}' => "boldsymbol",
        '\u{1d49c}'..='\u{1d503}' => "mathcal",
        '\u{1d504}'..='\u{1d537}' => "mathfrak",
        'ℂ' | 'ℕ' | 'ℙ' | 'ℚ' | 'ℝ' | 'ℤ' | '\u{1d538}'..='\u{1d56b}' => "mathbb",
        _ => return plain,
    };
    format!("\\{command}{{{plain}}}")
}

/// The command for a `mathvariant` that changes what a letter means.
pub fn styled(variant: &str) -> Option<&'static str> {
    Some(match variant {
        "bold" => "\\mathbf",
        "bold-italic" => "\\boldsymbol",
        "double-struck" => "\\mathbb",
        "script" | "bold-script" => "\\mathcal",
        "fraktur" | "bold-fraktur" => "\\mathfrak",
        _ => return None,
    })
}

pub fn accent(sign: &str, is_over: bool) -> Option<&'static str> {
    Some(match (sign, is_over) {
        ("^" | "ˆ" | "\u{302}", true) => "\\hat",
        ("~" | "˜" | "\u{303}", true) => "\\tilde",
        ("→" | "\u{20d7}", true) => "\\vec",
        ("˙" | "." | "\u{307}", true) => "\\dot",
        ("¨" | "\u{308}", true) => "\\ddot",
        ("ˇ" | "\u{30c}", true) => "\\check",
        ("¯" | "ˉ" | "‾" | "―" | "–" | "_" | "\u{304}" | "\u{305}", true) => "\\overline",
        ("¯" | "‾" | "―" | "–" | "_" | "\u{332}", false) => "\\underline",
        ("⏞" | "︷", true) => "\\overbrace",
        ("⏟" | "︸", false) => "\\underbrace",
        _ => return None,
    })
}
