//! Word, Excel and PowerPoint, and what they share.

pub mod drawing;
pub mod math;
pub mod number_format;
pub mod sheets;
pub mod slides;
pub mod word;
