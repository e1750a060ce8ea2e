/**
 * Each tool's input and output schema. Every client's context pays for the list of tools, so it
 * has types alone for the arguments that tools share: the server's instructions explain those once.
 */
import type { StandardSchemaWithJSON } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { mapValues } from '../../core/collections.ts';
import type { Command, Parameter } from '../../runtime/command.ts';
import { PEERS, RUNNING, TIMING } from '../../runtime/parameters.ts';
import type { CommandName } from '../commands.ts';

const SHARED: Record<string, Parameter> = { ...RUNNING, ...PEERS, ...TIMING };
/** Arguments whose names do not say enough. The manual's page of commands has them all. */
const EXPLAINED =
  /^(against|out|import|program|budget|shapesFrom|files?|strict|evidence|timeline|before|after)$/;

function helpOf({ help, value }: Parameter): string {
  const form = value && /[=|/]/.test(value) ? `. Form: ${value}` : '';
  return help.replace(/repeatable; | \(repeatable\)/, '') + form;
}

export const SHARED_ARGUMENTS = Object.entries(SHARED)
  .map(([key, parameter]) => `${key}: ${helpOf(parameter)}`)
  .join('\n');

/** Validates by `strict`, and is listed as `listed`. */
const listedAs = <T>(
  strict: z.ZodType<T>,
  listed: Record<string, unknown>,
): StandardSchemaWithJSON<unknown, T> => ({
  '~standard': {
    ...strict['~standard'],
    jsonSchema: { input: () => listed, output: () => listed },
  },
});

function validatorOf({ type, choices, min, required }: Parameter): z.ZodType {
  const word = choices ? z.enum(choices) : z.string();
  const number = (type === 'integer' ? z.int() : z.number()).min(min ?? Number.MIN_SAFE_INTEGER);
  const schema = {
    string: word,
    list: z.array(word).min(1),
    flag: z.boolean(),
    integer: number,
    number,
  }[type];
  return required ? schema : schema.optional();
}

function listingOf(parameter: Parameter, key: string) {
  const { type, choices } = parameter;
  const word = { type: 'string', enum: choices };
  const own = {
    string: word,
    list: { type: 'array', items: word },
    flag: { type: 'boolean' },
    integer: { type },
    number: { type },
  }[type];
  return { ...own, description: EXPLAINED.test(key) ? helpOf(parameter) : undefined };
}

export function inputSchema({ parameters }: Command) {
  const required = Object.keys(parameters).filter((key) => parameters[key]!.required);
  return listedAs(z.strictObject(mapValues(parameters, validatorOf)), {
    type: 'object',
    properties: mapValues(parameters, listingOf),
    ...(required.length > 0 && { required }),
  });
}

/** What `data` holds at least. The manual's API page has the rest. */
const DATA: Partial<Record<CommandName, string[]>> = {
  check: ['results'],
  run: ['faults'],
  bench: ['results'],
  inspect: ['kernels'],
  compare: ['verdict', 'results'],
  profile: ['session', 'launches'],
  tune: ['results'],
  'spec explain': ['variant', 'knobs', 'source'],
  diff: ['firstDivergence'],
  doctor: ['checks', 'next'],
};

export const outputSchema = (name: CommandName) =>
  listedAs(z.looseObject({ ok: z.boolean() }), {
    type: 'object',
    ...(DATA[name] && { properties: { data: { required: DATA[name] } } }),
  });
