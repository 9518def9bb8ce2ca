//! Source and what is read from it, as tables.

use super::*;

fn listed(uses: &[Use]) -> String {
    let texts: Vec<String> = uses.iter().map(Use::to_string).collect();
    texts.join(" ")
}

#[track_caller]
fn assert_imports(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        let module = parse(source.as_bytes());
        assert_eq!(listed(&module.imports), *expected, "{source}");
    }
}

#[test]
fn every_form_of_import_gives_its_dotted_names() {
    assert_imports(&[
        ("import a, b.c as d", "a b.c"),
        ("from a.b import (c as x,\n    d,\n)", "a.b.c a.b.d"),
        ("from . import a\nfrom ..b import *", ".a ..b.*"),
        ("from . import *", ".*"),
        ("import \\\n  a; import b", "a b"),
        ("import a\r\nimport \\\r\n b\rimport c", "a b c"),
        ("\u{feff}import a", "a"),
        ("import a\nimport a", "a"),
        (&format!("t = [{}]; import a", "1,".repeat(9000)), "a"),
        ("importlib.import_module('a.b')\n__import__(\"c\")", "a.b c"),
    ]);
}

#[test]
fn strings_and_comments_import_nothing() {
    assert_imports(&[
        ("# import a\nimport b  # import c", "b"),
        ("'''\nimport a\n'''\nimport b", "b"),
        ("x = \"\"\"\\\"\"\"\nimport a\n\"\"\"\nimport b", "b"),
        ("x = 'a\\\nimport a'\nimport b", "b"),
        ("x = r'\\''; import a", "a"),
        ("x = '#'; import a", "a"),
        ("x = f'{d['#']:>{w}} {{'; import a", "a"),
        ("x = f\"{y:'>9}\"; import a", "a"),
        ("x = rf'\\{{'; import a", "a"),
        ("x = (\nimport_a,\n)\nraise E from a", ""),
        ("x = 'not closed\nimport a", "a"),
    ]);
}

#[test]
fn a_second_byte_that_looks_like_a_backslash_escapes_nothing() {
    let source = b"# -*- coding: cp932 -*-\nx = '\x95\x5c'; import a\n";
    assert_eq!(listed(&parse(source).imports), "a");
    let source = b"# coding=latin-1\nx = 'caf\xe9'; import a\n";
    assert_eq!(listed(&parse(source).imports), "a");
}

#[test]
fn an_import_is_sure_only_if_it_always_runs_and_nothing_catches_it() {
    assert_imports(&[
        (
            "try:\n  import a\nexcept E:\n  import b\nimport c",
            "a? b? c",
        ),
        ("try: import a\nexcept E: pass", "a?"),
        ("if x:\n\timport a\nelse:\n\timport b", "a? b?"),
        ("if (y := f()): import a", "a?"),
        ("for x in y:\n  import a", "a?"),
        ("match x:\n  case 1: import a\nimport b", "a? b"),
        (
            "if t.TYPE_CHECKING:\n  if x: import a\nelse:\n  import b",
            "b?",
        ),
        ("if sys.platform == 'darwin': import a\nimport b", "b"),
        ("uvicorn.run('a.b:app', port=80); uvicorn.run(app)", "a.b"),
        ("class C:\n  import a\n  def f(self):\n    import b", "a b?"),
        ("if __name__ == '__main__':\n  import a", "a!"),
        ("if x:\n  import a\n# note\n\n  import b\nimport a", "b? a"),
        ("if x:\n  sys.exit()\nimport a", "a?"),
        ("if x:\n  sys.exit(1)\nimport a", "a"),
        ("class C:\n  def f(self): return\nimport a", "a"),
        ("x = y and __import__('a')", "a?"),
    ]);
}

#[test]
fn a_context_manager_may_catch_errors_unless_it_is_known_not_to() {
    assert_imports(&[
        ("with open(f(x), 'r') as y:\n  import a", "a"),
        ("with torch.no_grad(), p.open() as y: import a", "a"),
        ("with contextlib.suppress(E):\n  import a", "a?"),
        ("with pytest.raises(E):\n  import a", "a?"),
        ("with try_import() as y:\n  import a", "a?"),
        ("with guard(open(x)): import a", "a?"),
        ("with guard, open(x): import a", "a?"),
        ("with open(x), guard: import a", "a?"),
        ("with open(x).guard: import a", "a?"),
        ("with guard() if x else open(y): import a", "a?"),
        ("with guard():\n  with open(x): import a\nimport b", "a? b"),
        ("def f(): import a\nwith suppress(E): f()", "a?"),
        ("def f(): import a\nwith guard(): f()", "a?"),
        ("def f(): import a\nwith torch.autocast('cuda'): f()", "a"),
        ("def f(): import a\nwith guard(), open(f()): pass", "a?"),
        ("def f(): import a\nwith guard(f()): pass", "a"),
        ("with guard(): importlib.import_module('a')", "a?"),
        ("with tempfile.TemporaryDirectory() as d: import a", "a"),
    ]);
}

#[test]
fn an_unknown_context_manager_takes_away_nothing_that_may_save_a_pod() {
    let hiding = b"with lock: os.environ['CUDA_VISIBLE_DEVICES'] = ''";
    assert!(parse(hiding).hides_gpus);
    let opening = b"with lock: ctypes.CDLL('liba.so')";
    assert_eq!(listed(&parse_installed(opening).libraries), "liba.so");
    let preparing = b"def f(): from . import preload\nwith f(), suppress(E): pass";
    assert_eq!(listed(&parse_installed(preparing).imports), ".preload");
    let library = b"with lock: from . import preload\nwith try_import(): import a";
    assert_eq!(listed(&parse_installed(library).imports), ".preload a?");
}

#[test]
fn a_decorator_may_catch_errors_unless_it_is_known_not_to() {
    let call = "def f(): import a\nf()";
    assert_imports(&[
        (&format!("@logger.catch\n{call}"), "a?"),
        (&format!("@retry(main)\n{call}"), "a?"),
        (&format!("@main.catch\n{call}"), "a?"),
        (&format!("@catch\n@click.command()\n{call}"), "a?"),
        (&format!("@click.command()\n@option('-n')\n{call}"), "a"),
        (&format!("@hydra.main(config_path=f(x))\n{call}"), "a"),
        (&format!("@catch\ndef g(): pass\n{call}"), "a"),
        (&format!("@catch\nclass C: import b\n{call}"), "b a"),
        (&format!("@catch\ndef g(): f()\n{call}"), "a"),
        ("def f(): import a\n@catch\ndef g(): f()\ng()", "a?"),
        ("def f(): import a\nf = catch(f)\nf()", "a?"),
        ("def f(): import a\ndef g(): f = 1\nf()", "a"),
        ("def f(): import a\nf = f()", "a"),
        (
            "def f(): import a\ndef g(): global f; f = h; f()\ng()",
            "a?",
        ),
    ]);
    let library = format!("@once\n{call}\nf = None");
    assert_eq!(listed(&parse_installed(library.as_bytes()).imports), "a");
}

#[test]
fn the_gpus_are_hidden_by_a_value_that_names_none() {
    const SURELY: (bool, bool) = (true, false);
    const PERHAPS: (bool, bool) = (false, true);
    const NEVER: (bool, bool) = (false, false);
    for (source, expected) in [
        ("os.environ['NAME'] = ''", SURELY),
        ("os.environ['NAME'] = '-1'", SURELY),
        ("if cpu: os.environ['NAME'] = ''", PERHAPS),
        ("try: os.environ['NAME'] = ''\nexcept E: pass", PERHAPS),
        ("os.environ['NAME'] = '0' if gpu else '-1'", PERHAPS),
        ("os.environ.setdefault('NAME', '')", PERHAPS),
        ("os.environ.update({'NAME': ''})", PERHAPS),
        ("os.environ.update(NAME='')", PERHAPS),
        ("os.putenv('NAME', '-1')", PERHAPS),
        ("os.environ['NAME'] = ('' if cpu else '0')", PERHAPS),
        ("os.environ['NAME'] = os.getenv('GPUS', '-1')", PERHAPS),
        ("os.environ.update([('NAME', '')])", PERHAPS),
        ("set_variable('NAME', '')", PERHAPS),
        ("os.environ.update(OLD=getenv('NAME'), NAME='')", PERHAPS),
        ("NAME = os.environ['NAME'] = ''", SURELY),
        ("os.environ['NAME'] = '0'", NEVER),
        ("os.environ['NAME'] = gpus.replace(' ', '')", NEVER),
        ("os.environ['NAME'] = re.sub(r'\\s', '', gpus)", NEVER),
        ("os.environ['NAME'] = ''.join(gpus.split())", NEVER),
        ("os.environ['NAME'] = g if g != '' else '0'", NEVER),
        ("info = {'NAME': os.environ.get('NAME', '')}", NEVER),
        ("os.environ['NAME'] = os.getenv('NAME', '')", PERHAPS),
        ("os.environ.update({'NAME': '0', 'B': ''})", NEVER),
        ("NAME = os.getenv('NAME', '')", NEVER),
        ("print('NAME', '')", NEVER),
        ("os.environ['NAME'] = str(rank)", NEVER),
        ("if os.environ['NAME'] == '': pass", NEVER),
        ("gpus = os.environ.get('NAME', '')", NEVER),
    ] {
        let module = parse(source.replace("NAME", "CUDA_VISIBLE_DEVICES").as_bytes());
        let actual = (module.hides_gpus, module.may_hide_gpus);
        assert_eq!(actual, expected, "{source}");
    }
}

#[test]
fn only_the_first_mentions_of_the_variable_in_a_statement_are_read() {
    for (earlier, is_read) in [(7, true), (8, false)] {
        let items = "NAME='0', ".repeat(earlier);
        let source = format!("f({items}NAME='')").replace("NAME", "CUDA_VISIBLE_DEVICES");
        assert_eq!(parse(source.as_bytes()).may_hide_gpus, is_read, "{source}");
    }
}

#[test]
fn a_function_imports_when_it_is_called() {
    assert_imports(&[
        ("def f():\n  import a", "a?"),
        ("def f():\n  import a\nf()", "a"),
        ("def f():\n  import a\nx.f()", "a?"),
        ("def f():\n  import a\nif x: f()", "a?"),
        ("def f():\n  if x: return\n  import a\nf()", "a?"),
        ("def f():\n  import a\n  f()\ndef g(): f()\ng()", "a"),
        (
            "def f():\n  import a\nif __name__ == \"__main__\":\n  sys.exit(f())",
            "a!",
        ),
    ]);
}

#[test]
fn commands_are_read_as_far_as_they_are_written_out() {
    for (source, expected) in [
        (
            "subprocess.run([sys.executable, '-m', 'pip', x], check=True)",
            "sys.executable|-m|pip|\u{fffd}",
        ),
        ("os.system(f'python {x}.py')", "sh|-c|python \u{fffd}.py"),
        ("check_call('a b'.split())", "sh|-c|a b"),
        ("os.execvp('a', ['a', 'b'])", "a|b"),
        ("subprocess.Popen(['a'] + more)", "a|\u{fffd}"),
        ("pip.main(['install', 'a'])", "pip|install|a"),
        ("from subprocess import run as r", "\u{fffd}"),
        ("subprocess.call(command)", "\u{fffd}"),
    ] {
        let commands = parse(source.as_bytes()).commands;
        assert_eq!(commands.concat().join("|"), expected, "{source}");
    }
    assert_eq!(
        parse(b"print('pip install a'); app.run(x)"),
        Module::default()
    );
}

#[test]
fn code_that_is_chosen_at_run_time_makes_a_module_dynamic() {
    for (source, expected) in [
        ("importlib.import_module(name)", true),
        ("import_module(f'a.{name}')", true),
        ("exec(text)", true),
        ("hydra.utils.instantiate(config)", true),
        ("ctypes.CDLL(path)", true),
        ("runpy.run_path('a.py')", true),
        ("cursor.exec(text)", false),
        ("def exec(x): pass", false),
    ] {
        assert_eq!(parse(source.as_bytes()).is_dynamic, expected, "{source}");
    }
}

#[test]
fn replacing_files_edits_libraries_only_where_their_directory_is_named() {
    for (source, expected) in [
        ("shutil.copytree(new, '/opt/lib/site-packages/a')", true),
        ("to = site.getsitepackages()[0]\nshutil.move(a, to)", true),
        ("zip.extractall(sysconfig.get_path('purelib'))", true),
        ("os.remove(f'{prefix}/dist-packages/a.py')", true),
        ("shutil.copy(a, '/lib/site-packages/a/liba.so')", true),
        ("from shutil import copy\ncopy(a, b.__path__[0])", true),
        ("shutil.copy(__file__, out)", false),
        ("shutil.copytree(checkpoint, '/mnt/out')", false),
        ("print(site.getsitepackages())", false),
        ("'Not in site-packages.'\nshutil.move(a, b)", false),
    ] {
        let module = parse(source.as_bytes());
        assert_eq!(module.edits_libraries, expected, "{source}");
    }
}

#[test]
fn libraries_count_unless_only_a_handler_of_an_installed_one_names_them() {
    let source = "CDLL(os.path.join(here, 'liba.so'))\nx = 'lib/libb.so.*[0-9]'\ny = 'a.sort', 'u:p@host.so.com'\n\
                  try: pass\nexcept OSError:\n  CDLL('libc.so.1')";
    let installed = parse_installed(source.as_bytes());
    assert_eq!(listed(&installed.libraries), "liba.so libb.so?");
    let own = parse(source.as_bytes());
    assert_eq!(listed(&own.libraries), "liba.so libb.so? libc.so?");
}

#[test]
fn edits_of_the_path_are_noted_and_reading_it_is_not() {
    let source =
        "sys.path.insert(0, '/a')\nsys.path.append(x)\nsys.path[:0] = y\nprint(sys.path, end='')";
    let unknown = || "\u{fffd}".to_owned();
    assert_eq!(
        parse(source.as_bytes()).path_edits,
        [
            PathEdit::First("/a".into()),
            PathEdit::Last(unknown()),
            PathEdit::First(unknown())
        ]
    );
}

#[test]
fn a_listed_submodule_is_sure_only_if_nothing_else_can_have_its_name() {
    for (source, expected) in [
        ("__all__ = ['a', \"b\"]", "a b"),
        ("__all__: list[str] = (\n  'a',  # 'b'\n) + ('c',)", "a c"),
        ("__all__ = ['a']\n__all__ += ['b']; __all__.sort()", "a b"),
        ("__all__ = ['a']\nif x: __all__.append('b')", "a b?"),
        ("__all__ = ['a']\nif x:\n  __all__ = ['b']", "a? b?"),
        ("__all__ = ['a', 'b']\n__all__.remove('b')", "a? b?"),
        ("__all__ = ['a', 'b']\ndel __all__[0]", "a? b?"),
        ("def a(): pass\n__all__ = ['a', 'b']", "a? b"),
        ("from .core import *\n__all__ = ['a']", "a?"),
        ("__all__ = ['a']\ndef __getattr__(name): pass", "a?"),
        ("__all__ = ['a']\nsys.modules[__name__] = Lazy()", "a?"),
        ("__all__ = ['a']\nsystem.modules[__name__] = Lazy()", "a?"),
        ("__all__ = ['a']\nmodules[__name__] = Lazy()", "a?"),
        ("__all__ = ['a']\nfrom . import modules", "a"),
        ("__all__ = ['a']\nglobals().update(x)", "a?"),
        ("__all__ = ['a']\n__all__.extend(b.__all__)", "a *?"),
        ("__all__ = [f'{x}']", "*?"),
        ("__all__ = ['../a', 'b.c', '']", ""),
        ("print(__all__, 'a')\nb.__all__ = ['c']", ""),
    ] {
        assert_eq!(listed(&exports(source.as_bytes())), expected, "{source}");
    }
}

#[test]
fn a_package_binds_what_it_assigns_defines_or_imports_from_elsewhere() {
    for (source, expected) in [
        ("a = b, c = d(e=1); f: G[h] = None", "a b c f"),
        ("(a, b) = None, None", "a b"),
        ("a.b = c[d] = 1\ne(f=2)\ng: H", ""),
        ("def a(b):\n  c = 1\n  global d\ne = 2", "a d e"),
        ("if x:\n  class A: b = 1\n  async def c(): pass", "A c"),
        ("import a.b, c.d as e", "a e"),
        ("from .a import (b, c as d,)\nfrom .. import e", "b d e"),
        ("from . import a, b as b, c as d", "d"),
        ("from top.pkg import a\nfrom .b import *", ""),
    ] {
        let names = Vec::from_iter(bound_names(source.as_bytes(), "pkg"));
        assert_eq!(names.join(" "), expected, "{source}");
    }
}

#[test]
fn a_hook_serves_the_names_that_stand_before_a_path() {
    for (source, expected) in [
        (
            "M: dict[str, str] = {'a': '/s/a', 'b.c': '/s/c'}",
            "a=/s/a b.c=/s/c",
        ),
        (
            "f('a', '/s/a/__init__.py')\nf('b', '/s/b.py')",
            "a=/s/a b=/s/b",
        ),
        ("f('name', {'a', 'b'}, '/s/build')", "a=\u{fffd} b=\u{fffd}"),
        ("f({'a': 'a/b.so'}, '/s/build', 'no name', '/s')", ""),
    ] {
        let modules = import_hook(source.as_bytes()).modules;
        let pairs = modules.iter().map(|(name, at)| format!("{name}={at}"));
        assert_eq!(Vec::from_iter(pairs).join(" "), expected, "{source}");
    }
}
