import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { folder, write } from './kw.ts';

/** The daemons run jobs as their own user, which Slurm allows only to root. */
export const hasSlurm = process.getuid?.() === 0 && spawnSync('slurmctld', ['-V']).status === 0;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A one-node cluster on loopback, with private ports and state. */
export async function startSlurm() {
  const home = folder();
  const env = { SLURM_CONF: join(home, 'slurm.conf') };
  write(home, {
    'slurm.conf': `ClusterName=test
SlurmctldHost=${hostname().split('.')[0]}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=${await freePort()}
SlurmdPort=${await freePort()}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
StateSaveLocation=${home}/state
SlurmdSpoolDir=${home}/spool
SlurmctldPidFile=${home}/controller.pid
SlurmdPidFile=${home}/node.pid
NodeName=node NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=node Default=YES State=UP
`,
  });
  const options = { env: { ...process.env, ...env } };
  const daemons = [
    ['slurmctld', '-D'],
    ['slurmd', '-D', '-N', 'node'],
  ].map(([program, ...args]) => spawn(program, args, { ...options, stdio: 'ignore' }));
  const stop = () => {
    for (const daemon of daemons) daemon.kill();
  };
  for (let tries = 0; tries < 60; tries++) {
    await sleep(500);
    if (spawnSync('sinfo', ['-h', '-o', '%t'], options).stdout.toString().trim() === 'idle')
      return { env, stop };
    if (daemons.some(({ exitCode }) => exitCode !== null)) break;
  }
  stop();
  throw new Error('Slurm did not start');
}
