//! Numbers as decimal digits. Excel rounds these and not the binary fraction, so 2.675 is displayed as 2.68.

/// Excel keeps this many digits of a number.
const PRECISION: i32 = 15;

/// A number without its sign.
#[derive(Debug, Clone, PartialEq)]
pub struct Decimal {
    /// In ASCII, with no zero at either end.
    digits: Vec<u8>,
    /// How many digits stand before the point. It is negative for 0.01.
    point: i32,
}

impl Decimal {
    pub fn new(value: f64) -> Decimal {
        let decimal = Decimal::shortest(value);
        let places = PRECISION - decimal.point;
        decimal.rounded(places)
    }

    /// Without the error that sums of binary fractions leave, as in 100.1 - 100 = 0.0999999999999943.
    pub fn without_noise(value: f64) -> Decimal {
        const RUN: usize = 5;
        const LEAST_KEPT: usize = 9;
        let decimal = Decimal::shortest(value);
        let fraction = decimal.point.max(0) as usize;
        let ends_run = |end: &usize| matches!(&decimal.digits[end - RUN..*end], b"00000" | b"99999");
        let mut kept = PRECISION;
        if decimal.digits.len() >= PRECISION as usize {
            let run_end = (LEAST_KEPT.max(fraction + RUN)..PRECISION as usize).find(ends_run);
            kept = run_end.map_or(PRECISION, |end| end as i32 - 1);
        }
        let places = kept - decimal.point;
        decimal.rounded(places)
    }

    /// The short number that `value` was before a database kept it in single precision: 2.1 for 2.099999904633.
    pub fn before_single_precision(value: f64) -> Option<Decimal> {
        const SINGLE_PRECISION: usize = 6;
        let single = value as f32;
        if (f64::from(single) - value).abs() > value.abs() * 1e-12 {
            return None;
        }
        let decimal = Decimal::shortest(single.to_string().parse().ok()?);
        let has_long_tail = Decimal::shortest(value).digits.len() >= 2 * SINGLE_PRECISION;
        (decimal.digits.len() <= SINGLE_PRECISION && has_long_tail && value.fract() != 0.0).then_some(decimal)
    }

    fn shortest(value: f64) -> Decimal {
        let mut digits = format!("{:e}", value.abs());
        let mark = digits.find('e').unwrap_or(0);
        let exponent: i32 = digits[mark + 1..].parse().unwrap_or(0);
        digits.truncate(mark);
        let mut digits = digits.into_bytes();
        digits.retain(u8::is_ascii_digit);
        Decimal { digits, point: exponent + 1 }.trimmed()
    }

    fn trimmed(mut self) -> Decimal {
        while self.digits.last() == Some(&b'0') {
            self.digits.pop();
        }
        if self.is_zero() {
            self.point = 0;
        }
        self
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// The power of ten of the first digit.
    pub fn magnitude(&self) -> i32 {
        if self.is_zero() { 0 } else { self.point - 1 }
    }

    /// Multiplied by a power of ten.
    pub fn scaled(mut self, power: i32) -> Decimal {
        self.point += power;
        self.trimmed()
    }

    /// Half is rounded away from zero.
    pub fn rounded(mut self, places: i32) -> Decimal {
        let Ok(kept) = usize::try_from(self.point + places) else {
            return Decimal { digits: Vec::new(), point: 0 };
        };
        let rounds_up = self.digits.get(kept).is_some_and(|digit| *digit >= b'5');
        self.digits.truncate(kept);
        if rounds_up {
            while self.digits.last() == Some(&b'9') {
                self.digits.pop();
            }
            match self.digits.last_mut() {
                Some(last) => *last += 1,
                None => return Decimal { digits: vec![b'1'], point: self.point + 1 },
            }
        }
        self.trimmed()
    }

    fn digit(&self, at: i32) -> char {
        usize::try_from(at).ok().and_then(|at| self.digits.get(at)).map_or('0', |digit| char::from(*digit))
    }

    /// The digits before the point, of which 0.5 has none.
    pub fn whole(&self) -> impl DoubleEndedIterator<Item = char> {
        (0..self.point).map(|at| self.digit(at))
    }

    pub fn fraction(&self) -> impl Iterator<Item = char> {
        (self.point..self.digits.len() as i32).map(|at| self.digit(at))
    }

    fn write(&self, text: &mut String) {
        if self.point <= 0 {
            text.push('0');
        }
        text.extend(self.whole());
        if self.point < self.digits.len() as i32 {
            text.push('.');
            text.extend(self.fraction());
        }
    }
}

/// The format `General`, with all 15 digits, since Excel drops some only to fit a column.
pub fn general(value: f64) -> String {
    if !value.is_finite() {
        return "#NUM!".to_owned();
    }
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return (value as i64).to_string();
    }
    let decimal = Decimal::without_noise(value);
    let mut text = if value < 0.0 { "-" } else { "" }.to_owned();
    match decimal.magnitude() {
        -9..=20 => decimal.write(&mut text),
        power => {
            decimal.scaled(-power).write(&mut text);
            text += &format!("E{power:+03}");
        }
    }
    text
}

/// Whether `value` is what is left of a difference that should be zero: a few of the operands' last bits.
pub fn is_residue(value: f64) -> bool {
    value.abs() < 1e-7 && value.to_bits().trailing_zeros() >= 36
}
