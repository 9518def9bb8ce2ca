//! A script may hold secrets, so neither a report nor the layer cache keeps its text.

use crate::prelude::*;
use cudafit_tests::registry::{Auth, Registry};
use std::fs;

/// Every secret has this in it.
const MARK: &str = "zq";

const SHELL: &str = r#"
# The password is zqcomment
export HF_TOKEN=hf_zqtoken DATABASE=postgres://app:zqurl@db/app
NOTHING_SPECIAL=zqplain
: "${API_KEY:=zqdefault}" "${OTHER:?zqmessage}"
mysql -pzqattached --password zqoption --password=zqjoined zqoperand
curl -H "Authorization: Bearer zqheader" -u app:zquser https://example.com/zqpath?zqquery
echo zqpiped | docker login --password-stdin
[ "$PASSWORD" = zqcompared ] || exit 1
for key in zqlisted; do :; done
cat >/root/.netrc <<END
password zqdocument
END
export "QUOTED=zqexported" "GH_TOKEN=a zqsecond"
read -p "Type zqprompt" answer
login --token=$PREFIX/zqtail "https://$HOST/hooks/zqhook"
python -c 'import engine; engine.login("zqinline")'
exec python /app/main.py --note zqargument
"#;

const PYTHON: &str = r#"
"""zqdocstring"""
import engine, os, subprocess
KEY = "zqconstant"
URL = "https://app:zqhost@db.so"
os.system("login --token zqsystem")
subprocess.run(["login", "zqlist"])
"#;

#[test]
fn no_word_that_could_be_a_secret_is_kept_and_the_start_is_still_followed() {
    let root = Rootfs::default();
    root.framework(SITE, "engine", UP_TO_TURING, &[])
        .script("start.sh", SHELL)
        .file("app/main.py", PYTHON)
        .file(
            "app/.env",
            "WANDB=zqdotenv\nSECRET=a$zqb;zqc\nOTHER=a&zqd\n",
        )
        .file("app/prod.env", "KEY=-----BEGIN\nzqAb12==\n")
        .file("app/staging_env", "hf_zqBareToken\n")
        .file("root/.bashrc", "alias deploy='deploy zqalias'\n");
    let mut image = root.image();
    image.config = json!({ "Cmd": ["/start.sh"], "Env": ["SERVICE=zqvariable", "TOKEN=/zqslash"] });
    let (registry, plugin) = (Registry::start(Auth::Open), Plugin::default());
    let name = registry.push("app", &image);

    let report = plugin.inspect(&name).to_string();
    assert!(!report.contains(MARK), "{report}");
    let cache = fs::read_dir(plugin.home.path().join(".cache/cudafit/layers")).unwrap();
    let mut cached = String::new();
    for entry in cache.map(|entry| entry.unwrap().path()) {
        if entry.extension().is_some_and(|it| it == "facts") {
            let bytes = zstd::decode_all(fs::File::open(entry).unwrap()).unwrap();
            cached += &String::from_utf8(bytes).unwrap();
        }
    }
    assert!(
        cached.contains("/start.sh") && !cached.contains(MARK),
        "{cached}"
    );

    let checked = plugin.check(&name, "H100", "570", &[]);
    assert_says(
        checked.findings()[0]["because"].to_string(),
        &["imports engine"],
    );
}
