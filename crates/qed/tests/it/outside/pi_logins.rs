//! pi reads the credentials that qed stores, and both answer `auth` alike.

use qed_testkit::{Reply, json};

use super::{PI, QED};
use crate::world;

#[test]
#[ignore = "needs pi"]
fn pi_reads_what_qed_stores_and_answers_alike() {
    let world = world();
    let offer = json!({"device_code": "d", "user_code": "u", "verification_uri": world.server.origin(), "interval": 1});
    let tokens = json!({"access_token": "access", "refresh_token": "refresh", "expires_in": 3600});
    world.server.route("/oauth2/device/code", Reply::json(offer)).route("/oauth2/token", Reply::json(tokens));
    world.settings(json!({"oauthClientIds": {"xai": "mine"}}));
    let login = world.qed(&["auth", "login", "xai", "--no-browser"]).env("QED_OAUTH_URL_XAI", world.server.origin());
    login.terminal(24, 80).wait().ok();
    world.qed(&["auth", "login", "groq", "--api-key"]).stdin("!echo key").run().ok();

    for (line, code) in [
        ("check --provider xai --no-refresh --credentials --json", 0),
        ("check --provider groq --credentials --json", 0),
        ("check --provider openai --json", 1),
        ("check --provider nobody --json", 1),
        ("check --json", 2),
        ("check --provider groq --no-such-flag", 1),
        ("print-bearer-token --provider xai --min-expiry 10m", 0),
        ("print-bearer-token --provider groq", 1),
        ("print-api-key --provider groq", 0),
        ("print-api-key --provider xai", 1),
        ("login groq", 1),
        ("logout nobody", 1),
    ] {
        let args = Vec::from_iter(["auth"].into_iter().chain(line.split(' ')));
        let [pi, qed] = [PI, QED].map(|agent| agent(&world, &args).run().exits(code).stdout);
        assert_eq!(pi, qed, "{line}");
    }

    // pi writes the whole file anew.
    PI(&world, &["auth", "logout", "groq"]).run().ok();
    world.run(&["auth", "print-bearer-token", "--provider", "xai"]).ok().prints("access\n");
}
