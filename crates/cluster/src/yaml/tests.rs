//! Lines, bounds and escapes.

use super::*;
use serde_json::json;

fn line_of(text: &str, document: usize, path: &str) -> Option<usize> {
    let path = Vec::from_iter(path.split_terminator('.').map(str::to_owned));
    let (_, outline) = objects_with_outline(text.as_bytes()).unwrap();
    outline.line_of(document, &path)
}

#[test]
fn a_value_is_on_the_line_where_it_starts_or_else_where_its_holder_does() {
    for (text, document, path, line) in [
        ("# c\na:\n  b: 1\n", 0, "", 2),
        ("a:\n  # c\n  b: 1\n", 0, "a", 3),
        ("a:\n- x\n-\n  b: 1\n", 0, "a.1.b", 4),
        ("a:\n- x\n- y\n", 0, "a.2", 2),
        ("a:\n  b: 1\n  c: 2\n", 0, "a.d.e", 2),
        ("a: 1\r\nb: [\r\n1,\r\n2]\r\n", 0, "b.1", 4),
        ("a: |\n  text\nb: 1\n", 0, "a", 1),
        ("a: >-\n\n  text\nb: 1\n", 0, "a", 1),
        ("a:\n\nb: 1\n", 0, "a", 1),
        ("a: !!map\n  b: 1\n", 0, "a", 1),
        ("a: &x\n  b: 1\nc: *x\n", 0, "c", 1),
        ("a: &x\n  b: 1\nc: *x\n", 0, "c.b", 2),
        ("a: &x\n  b: 1\nc:\n  <<: *x\n", 0, "c.b", 4),
        ("a: 1\na: 2\n", 0, "a", 1),
        ("---\n# empty\n---\na: 1\n...\n---\na: 2\n", 2, "a", 7),
        ("\n{\n\t\"a\": [\n\t\t1,\n\t\t{}\n\t]\n}", 0, "a.1", 5),
        ("{}\n{\n}\n{\n\"a\": 1}", 2, "a", 5),
        ("{\"a\": \"\\ud83d\\ude00\",\n\"b\": 1}", 0, "b", 2),
    ] {
        assert_eq!(line_of(text, document, path), Some(line), "{text:?} {path}");
    }
}

#[test]
fn aliases_may_repeat_much_but_not_without_bound() {
    let repeating = |aliases| {
        let text = format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(10_000),
            "*a,".repeat(aliases)
        );
        objects(text.as_bytes())
    };
    assert_eq!(repeating(500).unwrap().len(), 1);
    assert!(matches!(repeating(600), Err(Error::TooManyAliases)));
}

#[test]
fn an_alias_stands_for_the_last_anchor_of_its_name_before_it() {
    let text = "é: &a 1\nb: *a\nc: &a\n  &key k: !!str &a 2\nd: &b 3\ne: [*a, *b, '*a', *key]\n---\nf: &a [4]\ng: *a";
    let first = json!({ "é": 1, "b": 1, "c": { "k": "2" }, "d": 3, "e": ["2", 3, "*a", "k"] });
    let second = json!({ "f": [4], "g": [4] });
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        assert_eq!(
            objects(text.as_bytes()).unwrap(),
            [(0, first.clone()), (1, second.clone())]
        );
    }
}

#[test]
fn deep_nesting_is_refused_with_its_line() {
    let text = format!("a: 1\nb: {}", "[".repeat(1_000_000));
    assert!(matches!(objects(text.as_bytes()), Err(Error::TooDeep(2))));
}

#[test]
fn a_mistake_that_kubectl_accepts_is_no_way_around_the_bounds() {
    let mistake = "a: 'x'#c\n";
    let harmless = format!("{mistake}b: &b [1]\nc: *b\n");
    let expected = json!({ "a": "x", "b": [1], "c": [1] });
    assert_eq!(objects(harmless.as_bytes()).unwrap(), [(0, expected)]);
    let many = format!("{harmless}---\n").repeat(100);
    assert_eq!(objects(many.as_bytes()).unwrap().len(), 100);

    let deep = format!("b: {}", "[".repeat(1_000_000));
    let reused = "b: &b 1\nc: &b 2\nd: &d 3\ne: *b".to_owned();
    let repeating = format!("b: &b {}\nc: [{}]", "x".repeat(10_000), "*b,".repeat(600));
    let mut nested = format!("l0: &l0 {}\n", "x".repeat(10_000));
    for level in 1..=5 {
        let aliases = format!("*l{},", level - 1).repeat(15);
        nested += &format!("l{level}: &l{level} [{aliases}]\n");
    }
    for rest in [deep, reused, repeating, nested] {
        let error = objects(format!("{mistake}{rest}").as_bytes()).unwrap_err();
        assert!(matches!(error, Error::NotStrict(_)), "{error}");
        assert!(error.to_string().contains("line 1"), "{error}");
    }
}

#[test]
fn what_is_written_holds_no_active_character_and_reads_back_the_same() {
    let active = ('\0'..=char::MAX).filter(|&c| text::is_active(c));
    for c in active {
        let value = json!({
            format!("key{c}"): [format!("a{c}"), format!("'{c}\n\\0\"\n"), format!("\0{c}0041")],
            "other": "é \\0 \\u0041",
        });
        let written = to_string(&value).unwrap();
        assert!(!written.contains(needs_escape), "{written:?}");
        assert!(written.contains("other: é \\0 \\u0041\n"), "{written:?}");
        assert_eq!(objects(written.as_bytes()).unwrap(), [(0, value)]);
    }
}
