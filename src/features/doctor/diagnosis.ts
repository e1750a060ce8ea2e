/** Examines the machine. Whatever is broken becomes a check, never an exception. */

import { fail, toProblem } from '../../core/errors.ts';
import { majorOf } from '../../devices/cuda/driver.ts';
import { findTool } from '../../devices/cuda/toolkit.ts';
import { gpuIndexOf } from '../../devices/open.ts';
import { packageVersion } from '../../system/paths.ts';
import { relevantVariables } from '../../system/variables.ts';
import { ask, type Check, DOCTOR_JOBS, failed, found, type Patience } from './checks.ts';
import { driverCheck, type Gpu, gpuChecks, gpusOf, isBusy } from './gpus.ts';
import { counterCheck, hostCheck, kernelChecks } from './proofs.ts';
import {
  cacheCheck,
  cuptiCheck,
  libraryCheck,
  PROGRAMS,
  programCheck,
  torchCheck,
} from './tools.ts';

export interface DoctorData {
  system: { kernelwright: string; node: string; platform: string };
  variables: Record<string, string | undefined>;
  gpus: Gpu[];
  /** The GPU that the proofs ran on. */
  device: string | null;
  checks: Check[];
  /** `needs` lists the checks that stand in the way. */
  commands: { what: string; works: boolean; needs: string[] }[];
  next: string;
  snapshot: string | null;
}

const ON_GPU = ['gpus', 'kernel', 'cache'];
const ABILITIES: [what: string, needs: string[]][] = [
  ['check, bench, compare, suite, tune, trace and replay, on a GPU', ON_GPU],
  ['the same on the cpu device', ['host-compiler', 'cache']],
  ['inspect and export', ['kernel', 'cache']],
  ['profile, with counters', [...ON_GPU, 'counters']],
  ['check --sanitize', [...ON_GPU, 'compute-sanitizer']],
  ['trace -- PROGRAM', ['gpus', 'cupti', 'host-compiler']],
  ['--peer cublas', [...ON_GPU, 'cublas']],
  ['peers and references in Python', ['pytorch']],
  ['init, spec, session, profile --import, diff, ledger, report and mcp', []],
];

/** Warnings that matter more than getting on with the work, the most pressing first. */
const PRESSING = ['load', 'throttling', 'headers', 'counters'];

function nextAction(checks: Check[], device: string | null): string {
  const status = (id: string) => checks.find((check) => check.id === id);
  const blocking = checks.find((check) => check.status === 'fail');
  if (blocking) return blocking.fix!;
  if (!device) {
    const host = status('host-compiler')!;
    return (
      host.fix ??
      'Run `kw check gemm`, which uses the cpu device. Timing needs an NVIDIA GPU and its driver.'
    );
  }
  return (
    PRESSING.map(status).find((check) => check?.status === 'warn')?.fix ??
    'Run `kw validate` to qualify this machine.'
  );
}

/** The named GPU; else the first idle one; else the first. */
function chooseGpu(gpus: Gpu[], named: string | undefined): string | null {
  const visible = gpus.filter(({ logicalIndex }) => logicalIndex !== null);
  if (named === 'cpu' || !visible.length) return null;
  const index = named
    ? gpuIndexOf(named)
    : (visible.find((gpu) => !isBusy(gpu)) ?? visible[0]!).logicalIndex!;
  if (index >= visible.length)
    fail(
      'no-device',
      `There is no ${named}: the driver shows ${visible.length} GPU(s).`,
      `Use cuda:0 to cuda:${visible.length - 1}.`,
    );
  return `cuda:${index}`;
}

/** A probe that throws has found something broken too. */
async function guarded(
  id: string,
  probe: () => Check | Check[] | Promise<Check | Check[]>,
): Promise<Check[]> {
  try {
    return [await probe()].flat();
  } catch (error) {
    return [failed(id, toProblem(error))];
  }
}

export async function examine(named: string | undefined, patience: Patience): Promise<DoctorData> {
  if (named && named !== 'cpu') gpuIndexOf(named);
  const { value: survey, problem } = await ask(
    'The NVIDIA driver',
    DOCTOR_JOBS.surveyDriver,
    undefined,
    patience,
  );
  const gpus = survey ? gpusOf(survey) : [];
  const device = chooseGpu(gpus, named);
  const driverMajor = majorOf(survey?.cudaVersion);
  const counters = () => {
    const ncu = findTool('ncu');
    return ncu && device
      ? counterCheck(ncu, device, patience)
      : found('counters', 'skip', `There is no ${device ? 'ncu' : 'GPU'}.`);
  };
  const groups = await Promise.all([
    survey
      ? [driverCheck(survey, Boolean(named) && named !== 'cpu'), ...gpuChecks(survey, gpus)]
      : [failed('driver', problem)],
    guarded('cache', cacheCheck),
    guarded('nvrtc', () => libraryCheck('nvrtc', driverMajor, patience)),
    guarded('kernel', () => kernelChecks(device ?? undefined, driverMajor, patience)),
    guarded('cublas', () => libraryCheck('cublas', driverMajor, patience)),
    ...PROGRAMS.map((id) => guarded(id, () => programCheck(id, patience))),
    guarded('counters', counters),
    guarded('cupti', () => cuptiCheck(driverMajor)),
    guarded('host-compiler', () => hostCheck(patience)),
    guarded('pytorch', () => torchCheck(device !== null, patience)),
  ]);
  const checks = groups.flat();
  const passed = new Set(checks.filter(({ status }) => status === 'ok').map(({ id }) => id));
  if (!device) passed.delete('gpus');
  return {
    system: {
      kernelwright: packageVersion(),
      node: process.version,
      platform: `${process.platform}-${process.arch}`,
    },
    variables: relevantVariables(),
    gpus,
    device,
    checks,
    commands: ABILITIES.map(([what, all]) => {
      const needs = all.filter((id) => !passed.has(id));
      return { what, works: !needs.length, needs };
    }),
    next: nextAction(checks, device),
    snapshot: null,
  };
}
