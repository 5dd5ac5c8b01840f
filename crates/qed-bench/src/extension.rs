//! One answer with an extension loaded.

use anyhow::{Result, ensure};
use qed_testkit::{Reply, World};

use crate::agent::{Contestant, LAST_WORD, Lap};

/// Names pi's `node_modules`, since qed cannot install them with no network.
pub const MODULES: &str = "QED_NODE_MODULES";

pub fn configure(world: &World, imports_pi: bool) {
    let (import, wrap) = match imports_pi {
        true => ("import { defineTool, type ExtensionAPI }", "defineTool"),
        false => ("import type { ExtensionAPI }", ""),
    };
    let source = format!(
        r#"{import} from "@earendil-works/pi-coding-agent";
import {{ Type }} from "typebox";

export default (pi: ExtensionAPI) => {{
  const execute = async () => ({{ content: [], details: {{}} }});
  pi.registerTool({wrap}({{ name: "greet", label: "Greet", description: "Greets", parameters: Type.Object({{}}), execute }}));
  pi.on("tool_call", () => undefined);
}};
"#
    );
    world.write("~/.pi/agent/extensions/greet.ts", source);
}

pub fn one_shot(contestant: &Contestant) -> Result<Lap> {
    let lap = contestant.run(vec![Reply::text(LAST_WORD)], &[])?;
    ensure!(lap.turns[0].tool_names().contains(&"greet"), "it did not load the extension");
    Ok(lap)
}
