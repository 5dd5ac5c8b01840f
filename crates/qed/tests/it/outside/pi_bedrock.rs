//! pi signs with AWS's own SDK, which shows that the server checks signatures as AWS does.

use qed_testkit::{Reply, json};

use super::{PI, QED};
use crate::bedrock::{ARN, export, world};

#[test]
#[ignore = "needs pi"]
fn both_agents_pass_the_same_check_of_signatures() {
    let mut world = world(json!({"id": ARN}));
    let provider =
        json!({"baseUrl": world.env["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"].to_str(), "api": "bedrock-converse-stream"});
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"amazon-bedrock": provider}}));
    world.set_env("AWS_BEDROCK_FORCE_HTTP1", "1").server.expect_rejections();
    for agent in [PI, QED] {
        export(&mut world, "ASIAENV");
        world.server.script([Reply::text("Signed.")]);
        agent(&world, &["-p", "Hé?"]).run().ok().prints("Signed.\n");
        assert!(world.server.last_request().header("authorization").unwrap().contains("/eu-west-3/bedrock/"));
        world.set_env("AWS_SECRET_ACCESS_KEY", "another");
        agent(&world, &["-p", "Hé?"]).run().exits(1).stderr_has("the signature does not match");
    }
}
