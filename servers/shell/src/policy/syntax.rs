//! Walking a command's syntax tree, for every simple command in it.

use brush_parser::ast::{
    Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr,
    IoFileRedirectKind, IoFileRedirectTarget as Target, IoRedirect, RedirectList, SeparatorOperator,
    SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{Parser, ParserOptions};
use serde::{Deserialize, Serialize};

const MAX_DEPTH: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Names, in lower case and without folders.
    pub programs: Vec<String>,
    /// Something that runs a program which is only known then.
    pub unknown: Option<String>,
    /// A variable that it sets, and that makes a program's name mean anything.
    pub reserved: Option<String>,
    pub has_operators: bool,
    pub edits_in_place: bool,
    pub syntax_error: Option<String>,
    depth: usize,
}

/// A word without its quotes.
#[derive(Debug, Clone, Default)]
pub struct Word {
    pub text: String,
    /// False if it is expanded, and `text` is not what the program gets.
    pub is_literal: bool,
    /// Where the text after its last expansion starts.
    known_from: usize,
    /// An expansion may make several words of it.
    may_split: bool,
}

impl Word {
    pub fn unknown(text: &str) -> Word {
        Word { text: text.to_owned(), may_split: true, ..Word::default() }
    }

    /// As that of `"$HOME/bin/tool"` is.
    pub fn has_known_name(&self) -> bool {
        self.is_literal || (!self.may_split && self.text[self.known_from..].contains('/'))
    }
}

pub fn examine(command: &str) -> Findings {
    let mut findings = Findings::default();
    findings.script(command);
    findings
}

impl Findings {
    /// Runs `work` one level down, if there is room.
    pub(super) fn nested(&mut self, work: impl FnOnce(&mut Findings)) {
        if self.depth == MAX_DEPTH {
            return self.fail(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        work(self);
        self.depth -= 1;
    }

    fn fail(&mut self, error: impl ToString) {
        self.syntax_error.get_or_insert_with(|| common::text::clip(&error.to_string(), 200).into_owned());
    }

    pub(super) fn script(&mut self, text: &str) {
        match Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program() {
            Ok(program) => {
                self.has_operators |= program.complete_commands.len() > 1;
                program.complete_commands.iter().for_each(|list| self.list(list));
            }
            Err(error) => self.fail(error),
        }
    }

    fn list(&mut self, list: &CompoundList) {
        for item in &list.0 {
            self.has_operators |= list.0.len() > 1
                || !item.0.additional.is_empty()
                || matches!(item.1, SeparatorOperator::Async);
            for (_, pipeline) in item.0.iter() {
                self.has_operators |= pipeline.seq.len() > 1;
                pipeline.seq.iter().for_each(|command| self.nested(|findings| findings.command(command)));
            }
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => {
                self.compound(compound);
                self.redirects(redirects);
            }
            Command::Function(function) => {
                self.compound(&function.body.0);
                self.redirects(&function.body.1);
            }
            Command::ExtendedTest(test, redirects) => {
                self.test(&test.expr);
                self.redirects(redirects);
            }
        }
    }

    fn compound(&mut self, command: &CompoundCommand) {
        self.has_operators = true;
        match command {
            CompoundCommand::Arithmetic(sum) => self.expansions(&sum.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let sums = [&clause.initializer, &clause.condition, &clause.updater];
                sums.into_iter().flatten().for_each(|sum| self.expansions(&sum.value));
                self.list(&clause.body.list);
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::ForClause(clause) => {
                clause.values.iter().flatten().for_each(|value| _ = self.word(&value.value));
                self.list(&clause.body.list);
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                patterns.chain([&clause.value]).for_each(|word| _ = self.word(&word.value));
                clause.cases.iter().flat_map(|case| &case.cmd).for_each(|list| self.list(list));
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).for_each(|list| self.list(list));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.nested(|findings| findings.command(&coprocess.body))
            }
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        match test {
            ExtendedTestExpr::And(one, other) | ExtendedTestExpr::Or(one, other) => {
                [one, other].into_iter().for_each(|test| self.test(test))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner),
            ExtendedTestExpr::UnaryTest(_, word) => _ = self.word(&word.value),
            ExtendedTestExpr::BinaryTest(_, one, other) => {
                [one, other].into_iter().for_each(|word| _ = self.word(&word.value))
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand) {
        let mut words = Vec::new();
        let before = command.prefix.iter().flat_map(|prefix| &prefix.0);
        for word in before.filter_map(|item| self.item(item)).collect::<Vec<_>>() {
            self.assignment(&word.text);
        }
        words.extend(command.word_or_name.as_ref().map(|name| self.word(&name.value)));
        words.extend(command.suffix.iter().flat_map(|suffix| &suffix.0).filter_map(|item| self.item(item)));
        self.invocation(&words);
    }

    fn item(&mut self, item: &Item) -> Option<Word> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => return Some(self.word(&word.value)),
            Item::IoRedirect(redirect) => self.redirect(redirect),
            Item::ProcessSubstitution(_, subshell) => {
                self.has_operators = true;
                self.list(&subshell.list);
                return Some(Word::unknown("<(...)"));
            }
        }
        None
    }

    fn redirects(&mut self, redirects: &Option<RedirectList>) {
        redirects.iter().flat_map(|list| &list.0).for_each(|redirect| self.redirect(redirect));
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        // `2>&1` and `2>/dev/null` move no data anywhere new.
        let is_harmless = match redirect {
            IoRedirect::File(_, _, Target::Fd(_)) => true,
            IoRedirect::File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let is_copy =
                    matches!(kind, IoFileRedirectKind::DuplicateOutput) && matches!(&*word.value, "1" | "2");
                self.word(&word.value).text == "/dev/null" || is_copy
            }
            IoRedirect::OutputAndError(word, _) => self.word(&word.value).text == "/dev/null",
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                self.list(&subshell.list);
                false
            }
            IoRedirect::HereDocument(_, document) => {
                if document.requires_expansion {
                    self.expansions(&document.doc.value);
                }
                false
            }
            IoRedirect::HereString(_, word) => {
                self.word(&word.value);
                false
            }
        };
        self.has_operators |= !is_harmless;
    }

    fn word(&mut self, source: &str) -> Word {
        let mut word = Word { is_literal: true, ..Word::default() };
        match word::parse(source, &ParserOptions::default()) {
            Ok(pieces) => self.pieces(&pieces, source, false, &mut word),
            Err(error) => self.fail(error),
        }
        word
    }

    /// For text in which quotes hide nothing: a here-document, a sum, or what is inside `${}`.
    fn expansions(&mut self, source: &str) {
        if source.contains(['$', '`']) {
            self.nested(|findings| match word::parse_heredoc(source, &ParserOptions::default()) {
                Ok(pieces) => findings.pieces(&pieces, source, true, &mut Word::default()),
                Err(error) => findings.fail(error),
            });
        }
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], source: &str, is_quoted: bool, word: &mut Word) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = source.get(*start_index..*end_index).unwrap_or(source);
            let known = match piece {
                WordPiece::Text(text) => {
                    let is_pattern =
                        text.contains(['*', '?', '(']) || (text.contains('[') && source.contains(']'));
                    let is_list = text.contains('{') && (source.contains(',') || source.contains(".."));
                    (is_quoted || !(is_pattern || is_list)).then_some(text.as_str())
                }
                WordPiece::SingleQuotedText(text) => Some(text.as_str()),
                WordPiece::AnsiCQuotedText(text) => (!text.contains('\\')).then_some(text.as_str()),
                WordPiece::EscapeSequence(text) => {
                    Some(text.strip_prefix('\\').unwrap_or(text).trim_matches('\n'))
                }
                // It only ever adds a folder, and a program is judged by its name.
                WordPiece::TildeExpansion(_) => source.contains('/').then_some(written),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, source, true, word);
                    Some("")
                }
                WordPiece::CommandSubstitution(script) => {
                    self.script(script);
                    None
                }
                WordPiece::BackquotedCommandSubstitution(script) => {
                    self.script(&script.replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\"));
                    None
                }
                WordPiece::ArithmeticExpression(sum) => {
                    self.expansions(&sum.value);
                    None
                }
                WordPiece::ParameterExpansion(_) => {
                    self.expansions(written.get(1..).unwrap_or_default());
                    None
                }
            };
            word.is_literal &= known.is_some();
            word.text += known.unwrap_or(written);
            if known.is_none() {
                word.known_from = word.text.len();
                word.may_split |= !is_quoted || written.contains('@');
            }
        }
    }
}
