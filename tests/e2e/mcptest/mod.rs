mod canned;
mod menus;
mod scripts;
mod strictness;
