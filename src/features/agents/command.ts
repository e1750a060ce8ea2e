import { type Command, entries, type InputOf } from '../../runtime/command.ts';

const COMMANDS = {
  'agents init': {
    summary:
      'Give a repository instructions, skills, roles, briefs and the MCP entry for Codex and Claude Code',
    parameters: {
      folder: {
        type: 'string',
        writes: 'folder',
        positional: true,
        help: "The repository's root (default: here)",
      },
      force: {
        type: 'flag',
        help: "Restore Kernelwright's own section and files where they differ",
      },
    },
    examples: ['kw agents init'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  'agents init': async () => (await import('./agents.ts')).init,
});
