// qed's system prompt, as the options through which pi lets extensions change it.

import { call } from "./link.mjs";

/** @typedef {import("@earendil-works/pi-coding-agent").NormalizedBuildSystemPromptOptions} Options */
/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionRunner} Runner */

/** @param {string} tag @param {string | undefined} text */
const tagged = (tag, text) => (text ? `<${tag}>\n${text.trimEnd()}\n</${tag}>` : "");

/** @param {string | undefined} section */
const untagged = (section) => section?.split("\n").slice(1, -1).join("\n") ?? "";

/** @param {Runner} runner @returns {Options} */
export function promptOptions(runner) {
  const { sections, contextFiles, skills } = call("promptParts");
  const tools = runner.getAllRegisteredTools().map((tool) => tool.definition);
  const { id, name, provider } = call("model")?.[0] ?? {};
  return {
    model: id && { id, name, provider },
    selectedTools: runner.getActiveTools(),
    hiddenTools: [],
    toolSnippets: Object.fromEntries(tools.flatMap((it) => (it.promptSnippet ? [[it.name, it.promptSnippet]] : []))),
    toolGuidelines: Object.fromEntries(tools.map((tool) => [tool.name, tool.promptGuidelines ?? []])),
    promptGuidelines: [],
    appendSystemPrompt: untagged(sections.addendum),
    sections: {},
    cwd: untagged(sections.cwd),
    contextFiles,
    skills,
  };
}

/** @param {Options} options */
export const normalizeBuildSystemPromptOptions = (options) => structuredClone(options);

/** The prompt that qed would send by itself. */
export const usualPrompt = () => Object.values(call("promptParts").sections).join("\n\n");

/** @param {Options} options */
export function buildSystemPrompt(options) {
  if (options.forceSystemPrompt !== undefined) return options.forceSystemPrompt;
  const usual = call("promptParts");
  const sections = { preamble: "", addendum: "", ...usual.sections };
  const isChanged = (/** @type {"contextFiles" | "skills"} */ key) =>
    JSON.stringify(options[key]) !== JSON.stringify(usual[key]);

  sections.preamble = options.customPrompt || sections.preamble;
  sections.addendum = tagged("addendum", options.appendSystemPrompt);
  if (isChanged("contextFiles")) {
    const files = options.contextFiles.map(
      (file) => `<instructions path="${file.path}">\n${file.content}\n</instructions>`,
    );
    sections.project_context = tagged("project_context", files.join("\n"));
  }
  if (isChanged("skills")) {
    const listed = options.skills.filter((skill) => !skill.disableModelInvocation);
    sections.skills = tagged(
      "skills",
      listed.map((it) => `- ${it.name} (${it.filePath}): ${it.description}`).join("\n"),
    );
  }
  const list = (/** @type {string[]} */ lines) => [...new Set(lines)].map((line) => `- ${line.trim()}`).join("\n");
  const { selectedTools, toolSnippets, toolGuidelines, promptGuidelines } = options;
  const snippets = selectedTools.filter((name) => toolSnippets[name]).map((name) => `${name}: ${toolSnippets[name]}`);
  sections.tools = tagged("tools", list(snippets));
  const rules = [...selectedTools.flatMap((name) => toolGuidelines[name] ?? []), ...promptGuidelines];
  sections.rules = tagged("rules", list(rules));
  for (const [name, text] of Object.entries(options.sections)) sections[name] = tagged(name, text);
  return Object.values(sections).filter(Boolean).join("\n\n");
}
