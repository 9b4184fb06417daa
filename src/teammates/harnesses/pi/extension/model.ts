// Switches Pi to the model and the thinking level that the persona asks for.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ModelChoice } from "../../../host/pipe_schema.d.ts";

type ThinkingLevel = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

/** If Pi cannot use the model, it gives the cause and the cure. */
export async function chooseModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  choice: ModelChoice,
): Promise<string | undefined> {
  let problem: string | undefined;
  if (choice.provider || choice.id) {
    const current = ctx.model ? [ctx.model] : [];
    const model = [...current, ...ctx.modelRegistry.getAvailable()].find((candidate) => fits(candidate, choice));
    const isSet = model && (await pi.setModel(model));
    if (!isSet) {
      const wanted = JSON.stringify([choice.provider, choice.id].filter(Boolean).join("/"));
      const cure = "Mend that and start it again, or choose one with /model";
      problem = `its persona asks for the model ${wanted}, which Pi does not know or has no key for. ${cure}`;
    }
  }
  if (choice.thinking) pi.setThinkingLevel(choice.thinking as ThinkingLevel);
  return problem;
}

function fits(model: { provider: string; id: string }, { provider, id }: ModelChoice): boolean {
  if (provider) return model.provider === provider && (!id || model.id === id);
  return id === model.id || id === `${model.provider}/${model.id}`;
}
