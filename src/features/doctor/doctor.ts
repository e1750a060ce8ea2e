import type { Problem } from '../../core/errors.ts';
import { namedDevice } from '../../devices/open.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import type { Input } from './command.ts';
import { type DoctorData, examine } from './diagnosis.ts';
import { redact } from './redact.ts';
import { renderDoctor } from './text.ts';

const DEFAULT_SECONDS = 60;

function verdictOf({ checks }: DoctorData): Problem | null {
  const broken = checks.find(({ status }) => status === 'fail');
  return broken
    ? { code: 'broken-machine', message: `${broken.id}: ${broken.message}`, fix: broken.fix! }
    : null;
}

export async function doctor(
  input: Input<'doctor'>,
  context: Context,
): Promise<Outcome<DoctorData>> {
  context.progress('probing the driver, the compilers and the tools');
  const patience = { seconds: input.timeout ?? DEFAULT_SECONDS, signal: context.signal };
  const data = await examine(namedDevice(input.device), patience);
  return {
    data,
    text: () => renderDoctor(data),
    verdict: verdictOf(data),
    artifact: { name: 'snapshot', folder: process.cwd(), redact },
    saved(path) {
      data.snapshot = path;
    },
  };
}
