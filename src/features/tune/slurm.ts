import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import { shellQuote } from '../../formats/text.ts';
import { isFile, listFolder, readText, saveFile } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { findProgram, lastLines, runProgramAsync } from '../../system/programs.ts';

const ATTEMPTS = 3;

export interface SlurmRun {
  /** On a file system that the nodes share. Shards already in it are not run again. */
  folder: string;
  shards: number;
  /** The arguments of `kw`, without --shard and --out. */
  args: string[];
  sbatchArgs: string[];
  progress(text: string): void;
  signal?: AbortSignal;
}

/** Runs the shards as a job array, and again those that left no result. Returns the results' paths. */
export async function runOnSlurm({
  folder,
  shards,
  args,
  sbatchArgs,
  progress,
  signal,
}: SlurmRun): Promise<string[]> {
  const sbatch =
    findProgram('sbatch') ??
    fail(
      'no-tool',
      'sbatch was not found.',
      'Run it on a Slurm login node, or use --shard I/N with your own scheduler.',
    );
  const resultOf = (index: number) => join(folder, `shard-${index}.json`);
  const command = [process.execPath, packageFile('dist/app/cli/main.js'), ...args]
    .map(shellQuote)
    .join(' ');
  const script = join(folder, 'job.sh');
  saveFile(
    script,
    [
      '#!/bin/sh',
      `exec >>${shellQuote(folder)}/"shard-$SLURM_ARRAY_TASK_ID.log" 2>&1`,
      `cd ${shellQuote(process.cwd())} || exit`,
      `exec ${command} --shard "$SLURM_ARRAY_TASK_ID/${shards}" --out ${shellQuote(folder)}/"shard-$SLURM_ARRAY_TASK_ID.json"`,
      '',
    ].join('\n'),
  );

  const all = range(shards).map((i) => i + 1);
  const missing = () => all.filter((index) => !isFile(resultOf(index)));
  for (let attempt = 1; attempt <= ATTEMPTS && missing().length; attempt++) {
    progress(
      `${attempt > 1 ? 'resubmitting' : 'submitting'} shards ${missing().join(', ')} to Slurm`,
    );
    const flags = [
      '--wait',
      '--parsable',
      '--job-name=kw-tune',
      '--output=/dev/null',
      `--array=${missing().join(',')}`,
    ];
    const { stdout, stderr } = await runProgramAsync(sbatch, [...flags, ...sbatchArgs, script], {
      signal,
    });
    if (!/^\d/.test(stdout))
      fail(
        'no-tool',
        `sbatch refused the job: ${lastLines(stderr, 3)}`,
        'Pass what the cluster needs with --sbatch, such as --sbatch=--partition=gpu.',
      );
  }
  if (missing().length) {
    const log = listFolder(folder).includes(`shard-${missing()[0]}.log`)
      ? lastLines(readText(join(folder, `shard-${missing()[0]}.log`)), 3)
      : 'no log';
    fail(
      'no-tool',
      `Shard ${missing().join(', ')} left no result in ${ATTEMPTS} tries: ${log}`,
      `The logs are in ${shortPath(folder)}. The same command again runs only what is missing.`,
    );
  }
  return all.map(resultOf);
}
