use super::{check, main};

const HALF: &str = "<mfrac><mn>1</mn><mn>2</mn></mfrac>";

#[test]
fn a_formula_comes_once_whatever_rendered_it() {
    let annotated = format!(
        r"<math><semantics>{HALF}<annotation encoding='application/x-tex'>\frac{{1}}{{2}}</annotation></semantics></math>"
    );
    let stack = "<span class=vlist-t><span class=vlist><span>2</span><span><span class=frac-line></span></span><span>1</span></span></span>";
    let chtml = "<mjx-mfrac><mjx-frac><mjx-num><mjx-mn><mjx-c class=mjx-c31></mjx-c></mjx-mn></mjx-num>\
                 <mjx-den><mjx-mn><mjx-c>2</mjx-c></mjx-mn></mjx-den></mjx-frac></mjx-mfrac>";
    let svg = "<g data-mml-node=mfrac><g data-mml-node=mn><use data-c=31 /></g><g data-mml-node=mn><use data-c=32 /></g><rect/></g>";
    for html in [
        format!("<math>{HALF}</math>"),
        format!("<math alttext='one half'>{HALF}</math>"),
        format!("<span class=katex><span class=katex-mathml>{annotated}</span><span class=katex-html>21</span></span>"),
        format!("<span class=katex><span class=katex-html><span class=mfrac>{stack}</span></span></span>"),
        format!("<span class=mwe-math-element><span style='display:none'>{annotated}</span><img alt=x src=a></span>"),
        format!("<mjx-container><svg></svg><mjx-assistive-mml><math>{HALF}</math></mjx-assistive-mml></mjx-container>"),
        format!("<mjx-container><mjx-math>{chtml}</mjx-math></mjx-container>"),
        format!("<mjx-container><svg><g data-mml-node=math>{svg}</g></svg></mjx-container>"),
        r"<mjx-container><mjx-math data-latex='\frac{1}{2}'>12</mjx-math></mjx-container>".into(),
        r"<span class=MathJax_Preview>1/2</span><span class=MathJax>12</span><script type=math/tex>\frac{1}{2}</script>".into(),
        r"<img src=f.png alt='{\displaystyle \frac{1}{2}}'>".into(),
        "<img src='/latex.php?latex=%5Cfrac%7B1%7D%7B2%7D&bg=fff'>".into(),
        r"\(\frac{1}{2}\)".into(),
        r"$\frac{1}{2}$".into(),
    ] {
        check(&format!("<p>Add {html} now.</p>"), r"Add $\frac{1}{2}$ now.");
    }
}

#[test]
fn a_displayed_formula_has_its_own_line() {
    check(
        "<p>So <script type='math/tex; mode=display'>a % why\n+ b</script> holds.</p>",
        "So\n\n$$a + b$$\n\nholds.",
    );
    check(r"<div class=arithmatex>\[a<br>= b\]</div>", "$$a = b$$");
    check("<table><tr><td><math display=block><mi>a</mi></math><td>(1)</table>", "$$a$$\n\n(1)");
}

#[test]
fn scripts_keep_their_sides_and_a_formula_that_cannot_be_read_is_marked() {
    let scripts = "<mjx-msubsup><mjx-mi>x</mjx-mi><mjx-script><mjx-mn>2</mjx-mn><mjx-mi>i</mjx-mi></mjx-script></mjx-msubsup>";
    check(&format!("<mjx-container><mjx-math>{scripts}</mjx-math></mjx-container>"), "$x_{i}^{2}$");
    check("<mjx-container><mjx-lazy></mjx-lazy></mjx-container>", "[not read: formula]");
}

#[test]
fn prices_and_variables_are_no_formulas() {
    check(
        "<p>From $5 to $10, in $HOME/$USER, and <code>$x^2$</code>.</p>",
        r"From $5 to $10, in \$HOME/\$USER, and `$x^2$`.",
    );
    assert_eq!(
        main("<script src=mathjax.js></script><p>Let $n$ cost $5 or $6.</p>"),
        "Let $n$ cost $5 or $6."
    );
}
