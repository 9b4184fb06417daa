// What the mod has Claude Code keep for it while it is loaded afresh. Claude Code wants that declared.

export type Seat = { member: { team: string; name: string } | null; brief: string; startedBy: string };

declare module "claude-code" {
  interface PluginState {
    team: { seat: Seat };
  }
}
