//! Scripts and their structure, which is written back with brackets around each part.

use super::*;
use cudafit_facts::software::shell::{Command, Input, Join, Piece, Statement, Word};

fn show_block(block: &Block) -> String {
    let statements: Vec<String> = block.iter().map(show).collect();
    statements.join("; ")
}

fn show(statement: &Statement) -> String {
    match statement {
        Statement::Run(command) => show_command(command),
        Statement::Chain(links) => {
            let mut text = show(&links[0].1);
            for (join, next) in &links[1..] {
                let join = if *join == Join::And { "&&" } else { "||" };
                text += &format!(" {join} {}", show(next));
            }
            format!("chain({text})")
        }
        Statement::Pipeline(block) => format!("pipe({})", show_block(block)),
        Statement::Not(block) => format!("not({})", show_block(block)),
        Statement::Background(block) => format!("background({})", show_block(block)),
        Statement::Subshell(block) => format!("subshell({})", show_block(block)),
        Statement::Group(block) => format!("group({})", show_block(block)),
        Statement::If(branches) => branches
            .iter()
            .map(|it| {
                format!(
                    "if({})({})",
                    show_block(&it.condition),
                    show_block(&it.body)
                )
            })
            .collect(),
        Statement::While(it) => {
            format!(
                "while({})({})",
                show_block(&it.condition),
                show_block(&it.body)
            )
        }
        Statement::For {
            variable,
            words,
            body,
        } => format!(
            "for({variable}: {})({})",
            show_words(words),
            show_block(body)
        ),
        Statement::Case { word, arms } => {
            let arms = arms
                .iter()
                .map(|it| format!("({}: {})", show_words(&it.patterns), show_block(&it.body)));
            format!("case({}){}", show_word(word), String::from_iter(arms))
        }
        Statement::Function { name, body } => format!("function({name})({})", show_block(body)),
        Statement::Arithmetic => "arithmetic".to_owned(),
    }
}

fn show_command(command: &Command) -> String {
    let mut parts = Vec::new();
    for assignment in &command.assignments {
        parts.push(format!(
            "{}={}",
            assignment.name,
            show_words(&assignment.values)
        ));
    }
    parts.extend(command.words.iter().map(show_word));
    parts.extend(
        command
            .writes
            .iter()
            .map(|it| format!(">{}", show_word(it))),
    );
    match &command.input {
        Some(Input::File(word)) => parts.push(format!("<{}", show_word(word))),
        Some(Input::Text(word)) => parts.push(format!("<<{}", show_word(word))),
        None => {}
    }
    parts.join(" ")
}

fn show_words(words: &[Word]) -> String {
    let words: Vec<String> = words.iter().map(show_word).collect();
    words.join(" ")
}

fn show_word(word: &Word) -> String {
    let pieces = word.iter().map(|piece| match piece {
        Piece::Bare(text) => text.clone(),
        Piece::Quoted(text) => format!("'{text}'"),
        Piece::Variable(it) => {
            let quote = if it.is_quoted { "\"" } else { "" };
            let index = it.index.iter().map(|it| format!("[{it}]"));
            let operand = show_word(&it.operand);
            let name = format!("{}{}", it.name, String::from_iter(index));
            format!("{quote}{{{name}{}{operand}}}", it.operator)
        }
        Piece::Output { body, .. } => format!("$({})", show_block(body)),
    });
    pieces.collect()
}

#[track_caller]
fn assert_reads(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let shown = parse(script).as_ref().map(show_block);
        assert_eq!(shown.as_deref(), Some(*expected), "{script}");
    }
}

#[test]
fn quotes_and_escapes_keep_a_word_whole() {
    assert_reads(&[
        ("a 'b c' \"d $e f\"g", "a 'b c' 'd '\"{e}' f'g"),
        ("a \"$b $c\" \"\" \" \"", "a \"{b}' '\"{c} '' ' '"),
        ("a b\\ c \\\n  d # e", "a b' 'c d"),
        ("a \"b\\\"\\c\"", "a 'b\"\\c'"),
        ("\\. \"two\nlines\"", "'.' 'two\nlines'"),
        ("\u{feff}a\r\nb\r\n", "a; b"),
        ("a --b=$c/d", "a --b={c}/d"),
    ]);
}

#[test]
fn expansions_keep_their_operators() {
    assert_reads(&[
        ("a ${b:-c/$d} \"$@\" $1", "a {b:-c/{d}} \"{@} {1}"),
        (
            "a \"${b:+:$b}\" ${c%/*} ${1#-}",
            "a \"{b:+:\"{b}} {c%/*} {1#-}",
        ),
        (
            "a \"${b[@]}\" ${#b} ${@:2} ${1:0:1}",
            "a \"{b[@]} {blength} {@:2} {1:0:1}",
        ),
        ("a ${b:-c d}", "a {b:-c d}"),
        ("a=$(b `c`)", "a=$(b $(c))"),
        ("a $((1 + 2)) ${!b}", "a '\u{fffd}' '\u{fffd}'"),
        ("a=(b \"$c\") d=", "a=b \"{c} d="),
        ("export a=$b c", "group(export a c; a={b})"),
    ]);
}

#[test]
fn lists_are_grouped_as_a_shell_groups_them() {
    assert_reads(&[
        ("a && b | c || d", "chain(a && pipe(b; c) || d)"),
        ("a && b >f 2>&1 | c && d", "chain(a && pipe(b >f; c) && d)"),
        ("a | b >f || c", "chain(pipe(a; b >f) || c)"),
        ("! a | b", "not(pipe(a; b))"),
        ("a && b & c", "background(chain(a && b)); c"),
        ("a 2>f b <g", "a b >f <g"),
        ("a - <<E | b\nc $d\nE\ne", "pipe(a - <<'c '\"{d}'\n'; b); e"),
        ("a <<'E' || b\nc $d\nE", "chain(a <<'c $d\n' || b)"),
    ]);
}

#[test]
fn compound_statements_keep_their_parts() {
    assert_reads(&[
        (
            "if a; then b; elif c; then d; else e; fi",
            "if(a)(b)if(c)(d)if()(e)",
        ),
        ("until a; do b; done", "while(not(a))(b)"),
        ("for a in b c*; do d; done", "for(a: b c*)(d)"),
        ("for a; do d; done", "for(a: \"{@})(d)"),
        (
            "case $a in b|c*) d;; 8.*) ;; *) e; esac",
            "case({a})(b c*: d)(8.*: )(*: e)",
        ),
        (
            "f() { a; }; (b); ((c >= 1)); ((c++))",
            "function(f)(group(a)); subshell(b); arithmetic; let c",
        ),
        ("[ ! -f \"$a\" -a b = c ]", "[ ! -f \"{a} -a b = c ]"),
        ("[[ -z $a && ($b == c*) ]]", "[[ -z {a} && ( {b} == c* ) ]]"),
    ]);
}

#[test]
fn what_is_malformed_or_beyond_a_limit_is_not_read() {
    let nested = |depth: usize| format!("{}a{}", "( ".repeat(depth), " )".repeat(depth));
    assert!(parse(&nested(MAX_DEPTH - 1)).is_some());
    for script in [
        "if a; then",
        "a 'b",
        &nested(MAX_DEPTH),
        &nested(30_000),
        &"$(".repeat(60_000),
        &"a;".repeat(MAX_BYTES),
        &"a;".repeat(13_000),
        &format!("{}a", "a|".repeat(1000)),
    ] {
        assert_eq!(parse(script), None);
    }
    let long_chain = parse(&format!("{}a", "a && ".repeat(7_000)));
    assert!(matches!(&long_chain.unwrap()[..], [Statement::Chain(links)] if links.len() == 7_001));
}
