/** The system's ssh, with the user's own configuration. */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { fail } from '../../core/errors.ts';
import { shellQuote } from '../../formats/text.ts';
import { findProgram, lastLines } from '../../system/programs.ts';

const CAUSES: [RegExp, string][] = [
  [/Could not resolve/i, 'Check the name, or give it a Host entry in ~/.ssh/config.'],
  [
    /Permission denied|authentication fail/i,
    'Check the user, and the key: IdentityFile in ~/.ssh/config, or ssh-add.',
  ],
  [
    /Host key|IDENTIFICATION HAS CHANGED/i,
    'Connect once with ssh itself, and settle the host key.',
  ],
  [
    /refused|timed out|No route|unreachable/i,
    'Check that the machine is up, and its address and port.',
  ],
];

export interface Connection {
  ssh: ChildProcessWithoutNullStreams;
  /** Its exit status, and the end of what it said. */
  closed: Promise<{ status: number | null; stderr: string }>;
}

/** `script` is run by sh, whatever the login shell. No name from the user may be part of it. */
export function connect(host: string, script: string, signal: AbortSignal | undefined): Connection {
  if (!/^[^-\s]\S*$/.test(host))
    fail('usage', `"${host}" is no host for ssh.`, 'Give NAME or USER@NAME.');
  const program =
    findProgram('ssh') ?? fail('no-tool', 'ssh was not found.', "Install OpenSSH's client.");
  const args = ['-T', '-o', 'ServerAliveInterval=15', '--', host, `sh -c ${shellQuote(script)}`];
  const ssh = spawn(program, args, { signal });
  let stderr = '';
  ssh.stderr.setEncoding('utf8').on('data', (text) => {
    stderr = (stderr + text).slice(-4000);
  });
  ssh.on('error', () => {});
  ssh.stdin.on('error', () => {});
  return {
    ssh,
    closed: new Promise((resolve) => ssh.on('close', (status) => resolve({ status, stderr }))),
  };
}

/** Says why a connection ended with no answer. `started` is whether the far end had spoken. */
export async function failLost(
  host: string,
  { closed }: Connection,
  started: boolean,
): Promise<never> {
  const { status, stderr } = await closed;
  const said = lastLines(stderr, 3) || `status ${status}`;
  if (started)
    fail(
      'io-error',
      `The connection to ${host} was lost: ${said}`,
      'Run the command again. What it had saved is kept there, and comes back then.',
    );
  if (status !== 255)
    fail(
      'broken-machine',
      `Kernelwright does not start on ${host}: ${said}`,
      'It needs Linux, tar, and room in ~/.cache. Remove ~/.cache/kernelwright/far there to have it sent again.',
    );
  const fix =
    CAUSES.find(([pattern]) => pattern.test(stderr))?.[1] ?? `Check that \`ssh ${host}\` works.`;
  return fail('no-device', `ssh cannot reach ${host}: ${said}`, fix);
}
