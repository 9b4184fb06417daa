// Switches Pi to the model and the thinking level that the persona asks for.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ModelChoice } from "../../../host/pipe_schema.d.ts";

type ThinkingLevel = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

/** Gives a warning for the person if Pi cannot use the model. */
export async function chooseModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  choice: ModelChoice,
): Promise<string | undefined> {
  let warning: string | undefined;
  if (choice.provider || choice.id) {
    const current = ctx.model ? [ctx.model] : [];
    const model = [...current, ...ctx.modelRegistry.getAvailable()].find((candidate) => fits(candidate, choice));
    const isSet = model && (await pi.setModel(model));
    if (!isSet) {
      const wanted = JSON.stringify([choice.provider, choice.id].filter(Boolean).join("/"));
      warning = `persona.yaml asks for the model ${wanted}, which Pi does not know or has no key for.`;
    }
  }
  if (choice.thinking) pi.setThinkingLevel(choice.thinking as ThinkingLevel);
  return warning;
}

function fits(model: { provider: string; id: string }, { provider, id }: ModelChoice): boolean {
  if (provider) return model.provider === provider && (!id || model.id === id);
  return id === model.id || id === `${model.provider}/${model.id}`;
}
