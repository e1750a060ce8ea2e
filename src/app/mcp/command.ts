import type { Command } from '../../runtime/command.ts';

export const MCP_COMMAND = {
  summary: 'Serve these commands to a coding agent, as an MCP server on stdio',
  parameters: {
    allowPrograms: {
      type: 'flag',
      help: 'Let the agent run any program through profile, trace and sbatch',
    },
    on: {
      type: 'string',
      value: 'ssh-host',
      help: 'Run the tools that need a GPU on this machine',
    },
    allowWrite: {
      type: 'list',
      value: 'dir',
      help: 'Let tools write in this folder too, and not only in the current one (repeatable)',
    },
  },
  examples: ['kw mcp'],
} as const satisfies Command;
