use super::latex;

#[test]
fn each_construct_means_what_it_meant() {
    for (mathml, wanted) in [
        ("<mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>t</mi><mn>3</mn></msup>", r"\frac{1}{2}t^{3}"),
        ("<mi>α</mi><mi>x</mi><mo>−</mo><mi>sin</mi><mo>&#x2061;</mo><mi>y</mi>", r"\alpha x-\sin y"),
        ("<mroot><mi>x</mi><mn>3</mn></mroot><msqrt><mi>a</mi><mi>b</mi></msqrt>", r"\sqrt[3]{x}\sqrt{ab}"),
        ("<munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover>", r"\sum_{i}^{n}"),
        ("<mover><mi>v</mi><mo>→</mo></mover><mover><mo>=</mo><mi>d</mi></mover>", r"\vec{v}\overset{d}{=}"),
        ("<msup><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow><mn>2</mn></msup>", "{a+b}^{2}"),
        ("<mfenced open='{' close='}'><mi>a</mi><mi>b</mi></mfenced>", r"\{a,b\}"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>", "{}_{6}^{14}C"),
        ("<mfrac linethickness='0'><mi>n</mi><mi>k</mi></mfrac>", r"{n \atop k}"),
        (
            "<mi mathvariant='double-struck'>R</mi><mtext> if 5% </mtext><mi>𝑥</mi>",
            r"\mathbb{R}\text{ if 5\% }x",
        ),
        (
            "<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr><mtr><mtd><mn>3</mn></mtd></mtr></mtable>",
            r"\begin{matrix} 1 & 2 \\ 3 \end{matrix}",
        ),
        ("<apply><plus/><ci>a</ci><cn>1</cn></apply>", r"\mathrm{plus}(a, 1)"),
        ("<unknown><mi>a</mi></unknown><mphantom><mi>b</mi></mphantom>", "a"),
        (
            r"<semantics><mi>a</mi><annotation encoding='application/x-tex'>\aa</annotation></semantics>",
            r"\aa",
        ),
        ("<semantics><mi>a</mi><annotation encoding='StarMath 5.0'>b</annotation></semantics>", "a"),
    ] {
        assert_eq!(latex(&format!("<math>{mathml}</math>")).as_deref(), Some(wanted));
    }
}

#[test]
fn a_prefix_is_passed_over_and_nothing_is_made_of_no_formula() {
    let prefixed = "<m:math xmlns:m='http://www.w3.org/1998/Math/MathML'><m:mi>x</m:mi></m:math>";
    assert_eq!(latex(prefixed).as_deref(), Some("x"));
    for xml in ["<math/>", "<math><mi>", "<p>x</p>"] {
        assert_eq!(latex(xml), None);
    }
}
