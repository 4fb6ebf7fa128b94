//! Places in a sheet, such as `B2` and `B2:D4`.

use std::collections::BTreeMap;
use std::fmt;

pub const MAX_ROWS: u32 = 1 << 20;
pub const MAX_COLUMNS: u32 = 1 << 14;

/// Both count from 0.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub row: u32,
    pub column: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Area {
    pub first: Address,
    pub last: Address,
}

impl Address {
    pub fn parse(text: &str) -> Option<Address> {
        let text = text.trim_start_matches('$');
        let (letters, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
        if letters.len() > 3 {
            return None;
        }
        let column = letters.bytes().fold(0, |sum, letter| sum * 26 + u32::from(letter & 0x1f));
        let row: u32 = digits.trim_start_matches('$').parse().ok()?;
        Some(Address { row: row.checked_sub(1)?, column: column.checked_sub(1)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", column_letters(self.column), row_number(self.row))
    }
}

pub fn row_number(row: u32) -> String {
    (u64::from(row) + 1).to_string()
}

pub fn column_letters(column: u32) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => letter.to_string(),
        rest => format!("{}{letter}", column_letters(rest - 1)),
    }
}

impl Area {
    pub fn new(one: Address, other: Address) -> Area {
        Area {
            first: Address { row: one.row.min(other.row), column: one.column.min(other.column) },
            last: Address { row: one.row.max(other.row), column: one.column.max(other.column) },
        }
    }

    /// In the order of the binary formats: the first and last row, then the first and last column.
    pub fn of_bounds([top, bottom, left, right]: [u32; 4]) -> Area {
        Area::new(Address { row: top, column: left }, Address { row: bottom, column: right })
    }

    pub fn parse(text: &str) -> Option<Area> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        Some(Area::new(Address::parse(first.trim())?, Address::parse(last.trim())?))
    }

    pub fn contains(&self, address: Address) -> bool {
        (self.first.row..=self.last.row).contains(&address.row)
            && (self.first.column..=self.last.column).contains(&address.column)
    }
}

/// Finds the area that covers each cell, for cells that are asked for row by row. Of two areas that overlap, the
/// later one counts from its first row on.
pub struct Sweep<'a, T> {
    /// The areas that start below the last row that was asked for, the nearest last.
    waiting: Vec<&'a (Area, T)>,
    /// By first column.
    open: BTreeMap<u32, &'a (Area, T)>,
}

impl<'a, T> Sweep<'a, T> {
    pub fn new(areas: &'a [(Area, T)]) -> Sweep<'a, T> {
        let mut waiting: Vec<_> = areas.iter().collect();
        waiting.sort_by_key(|(area, _)| area.first.row);
        waiting.reverse();
        Sweep { waiting, open: BTreeMap::new() }
    }

    pub fn at(&mut self, address: Address) -> Option<&'a (Area, T)> {
        while let Some(entry @ (area, _)) = self.waiting.pop_if(|(area, _)| area.first.row <= address.row) {
            while let Some((&column, _)) = self.open.range(area.first.column..=area.last.column).next() {
                self.open.remove(&column);
            }
            self.open.insert(area.first.column, entry);
        }
        let (_, entry) = self.open.range(..=address.column).next_back()?;
        entry.0.contains(address).then_some(*entry)
    }
}
