import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { folder, write } from './kw.ts';

export const SSHD = '/usr/sbin/sshd';

/** A real sshd on loopback, known as `far`, and as `stranger` with a wrong key. `env` makes ssh know them. */
export async function startSshd() {
  const home = folder();
  for (const key of ['host', 'user', 'wrong'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(home, key)]);
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  probe.close();
  write(home, {
    sshd_config: `ListenAddress 127.0.0.1:${port}\nHostKey ${home}/host\nAuthorizedKeysFile ${home}/user.pub\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM yes\nPidFile none\nSetEnv XDG_CACHE_HOME=${home}/cache KW_DEVICE=cpu\n`,
    config: `Host far\nIdentityFile ${home}/user\nHost stranger\nIdentityFile ${home}/wrong\nHost *\nHostName 127.0.0.1\nPort ${port}\nUser ${userInfo().username}\nIdentitiesOnly yes\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n`,
    'bin/ssh': `#!/bin/sh\necho $$ >${home}/ssh.pid\nexec /usr/bin/ssh -F ${home}/config "$@"\n`,
  });
  chmodSync(join(home, 'bin/ssh'), 0o755);
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  const server = spawn(SSHD, ['-D', '-e', '-f', join(home, 'sshd_config')], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  await once(server.stderr, 'data');
  return { home, env: { PATH: `${home}/bin:${process.env.PATH}` }, stop: () => server.kill() };
}
