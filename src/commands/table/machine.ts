/** The commands that examine a machine, report results, and serve agents. */
import type { Command } from '../command.ts';
import { OUTPUT } from '../parameters.ts';

export const MACHINE_COMMANDS = {
  doctor: {
    summary: 'Prove what works on this machine, and say what to mend',
    parameters: {
      device: {
        type: 'string',
        value: 'cuda[:N]|cpu',
        help: 'Where to run the proofs (default: KW_DEVICE, else an idle GPU)',
      },
      timeout: {
        type: 'number',
        min: 0.001,
        value: 'seconds',
        help: 'Limit for each probe (default: 60)',
      },
      ...OUTPUT,
    },
    examples: ['kw doctor'],
  },
  validate: {
    summary: 'Qualify this machine, and print a Markdown report',
    parameters: {
      device: {
        type: 'string',
        value: 'cuda[:N]|cpu',
        help: 'What to validate (default: KW_DEVICE, else an idle GPU)',
      },
      out: {
        type: 'string',
        value: 'file',
        help: 'Where to save the report (default: in the output folder)',
      },
      ...OUTPUT,
    },
    examples: ['kw validate --out validation.md'],
  },
  report: {
    summary: 'Make one self-contained HTML page from artifacts (no GPU needed)',
    parameters: {
      files: {
        type: 'list',
        positional: true,
        value: 'file',
        help: 'Artifacts, ledgers, or folders of them (default: the output folder)',
      },
      out: {
        type: 'string',
        value: 'file',
        help: 'The page to write (default: report.html in the output folder)',
      },
      title: { type: 'string', value: 'text', help: "The page's heading" },
      ...OUTPUT,
    },
    examples: ['kw report', 'kw report h100-run h200-run --out speed.html'],
  },
  'agents init': {
    summary:
      'Give a repository instructions, skills, roles and the MCP entry for Codex and Claude Code',
    parameters: {
      folder: { type: 'string', positional: true, help: "The repository's root (default: here)" },
      force: {
        type: 'flag',
        help: "Restore Kernelwright's own section, skills and roles where they differ",
      },
    },
    examples: ['kw agents init'],
  },
} as const satisfies Record<string, Command>;

/** It serves the other commands, so a front runs it, and it has no loader. */
export const MCP_COMMAND = {
  summary: 'Serve these commands to a coding agent, as an MCP server on stdio',
  parameters: {
    allowPrograms: {
      type: 'flag',
      help: 'Let the agent run any program through profile, trace and sbatch',
    },
  },
  examples: ['kw mcp'],
} as const satisfies Command;
