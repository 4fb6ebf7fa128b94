mod menus;
mod scripts;
