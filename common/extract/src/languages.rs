//! The languages of source files, by the names that Markdown's fences have for them.

const BY_EXTENSION: &[(&str, &str)] = &[
    ("asm", "asm s"),
    ("bash", "sh bash zsh ksh"),
    ("batch", "bat cmd"),
    ("c", "c h"),
    ("clojure", "clj cljs cljc edn"),
    ("cmake", "cmake"),
    ("cobol", "cbl cob"),
    ("cpp", "cc cpp cxx hh hpp hxx cu ino"),
    ("csharp", "cs"),
    ("css", "css"),
    ("dart", "dart"),
    ("dockerfile", "dockerfile"),
    ("elixir", "ex exs"),
    ("elm", "elm"),
    ("erlang", "erl hrl"),
    ("fish", "fish"),
    ("fortran", "f f90 f95"),
    ("fsharp", "fs fsi fsx"),
    ("go", "go"),
    ("graphql", "graphql gql"),
    ("groovy", "groovy gradle"),
    ("haskell", "hs"),
    ("hcl", "tf hcl"),
    ("ini", "ini cfg conf"),
    ("java", "java"),
    ("javascript", "js mjs cjs"),
    ("jsonc", "jsonc json5"),
    ("jsx", "jsx"),
    ("julia", "jl"),
    ("kotlin", "kt kts"),
    ("latex", "tex"),
    ("less", "less"),
    ("lisp", "lisp el scm rkt"),
    ("lua", "lua"),
    ("makefile", "mk"),
    ("nim", "nim"),
    ("nix", "nix"),
    ("objectivec", "m mm"),
    ("ocaml", "ml mli"),
    ("pascal", "pas"),
    ("perl", "pl pm"),
    ("php", "php"),
    ("powershell", "ps1 psm1"),
    ("properties", "properties"),
    ("protobuf", "proto"),
    ("python", "py pyi pyx"),
    ("r", "r"),
    ("ruby", "rb rake gemspec"),
    ("rust", "rs"),
    ("scala", "scala sbt"),
    ("scss", "scss sass"),
    ("solidity", "sol"),
    ("sql", "sql"),
    ("starlark", "bzl bazel"),
    ("svelte", "svelte"),
    ("swift", "swift"),
    ("toml", "toml"),
    ("tsx", "tsx"),
    ("typescript", "ts mts cts"),
    ("vbnet", "vb"),
    ("verilog", "sv"),
    ("vhdl", "vhd vhdl"),
    ("vue", "vue"),
    ("xml", "xml xsd xsl xslt csproj"),
    ("zig", "zig"),
];

const BY_FILE_NAME: &[(&str, &str)] = &[
    ("dockerfile", "dockerfile containerfile"),
    ("groovy", "jenkinsfile"),
    ("just", "justfile"),
    ("makefile", "makefile gnumakefile"),
    ("ruby", "gemfile rakefile vagrantfile"),
];

fn find(table: &[(&'static str, &str)], wanted: &str) -> Option<&'static str> {
    let has_it = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(wanted));
    table.iter().find(|(_, names)| has_it(names)).map(|(language, _)| *language)
}

pub fn of_extension(extension: &str) -> Option<&'static str> {
    find(BY_EXTENSION, extension)
}

pub fn of_file_name(name: &str) -> Option<&'static str> {
    find(BY_FILE_NAME, name)
}
