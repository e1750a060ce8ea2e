/** Writes a first declaration for a CUDA file, from its kernels' signatures. */

import { basename } from 'node:path';
import { unique } from '../../core/collections.ts';
import type { Dtype } from '../../core/dtypes.ts';
import { type Declared, findStruct, type SourceFunction } from '../../formats/cuda/functions.ts';

const ELEMENTS: [RegExp, Dtype][] = [
  [/\bdouble[234]?\b/, 'f64'],
  [/\b(__)?(nv_)?bfloat162?\b|\bbf16\b/, 'bf16'],
  [/\b(__)?half2?\b|\bf16\b/, 'f16'],
  [/e4m3/, 'e4m3'],
  [/\bfloat[234]?\b|\bf32\b/, 'f32'],
  [/\b(uint64_t|size_t|u64|unsigned long)\b/, 'u64'],
  [/\b(int64_t|ptrdiff_t|i64|long)\b/, 'i64'],
  [/\b(uint16_t|u16|unsigned short)\b/, 'u16'],
  [/\b(int16_t|short)\b/, 'i16'],
  [/\b(uint8_t|u8|unsigned char|bool|void)\b/, 'u8'],
  [/\b(int8_t|char)\b/, 'i8'],
  [/\b(uint32_t|u32|unsigned|uint[234]?)\b/, 'u32'],
  [/\b(int32_t|int[234]?)\b/, 'i32'],
];
const RESERVED =
  /^(in|var|let|new|function|arguments|eval|yield|await|with|package|interface|of|export|import|super|typeof|null|finally)$/;
const DEFAULT_BLOCK = 256;
const MAX_NESTING = 8;

const local = (name: string) => (RESERVED.test(name) ? `${name}_` : name);
const binding = (name: string) => (local(name) === name ? name : `${name}: ${local(name)}`);

/** Collects tensors and shape keys while it turns parameters into plan arguments. */
class Guess {
  readonly tensors = new Map<string, { role: string; dtype: Dtype }>();
  readonly sizes = new Map<string, number>();

  constructor(readonly text: string) {}

  /** Follows typedefs, aliases and type macros. */
  #resolve(type: string, depth = 0): string {
    return type.replace(/[A-Za-z_]\w*/g, (word) => {
      const alias = new RegExp(
        `using\\s+${word}\\s*=([^;]+);|typedef\\s([^;{}]+?)\\b${word}\\s*;|#\\s*define\\s+${word}[ \\t]+([\\w ]+)$`,
        'm',
      ).exec(this.text);
      const meaning = alias?.slice(1).find(Boolean);
      return meaning && depth < MAX_NESTING ? this.#resolve(meaning, depth + 1) : word;
    });
  }

  argument({ name, type: written, extents }: Declared, kernel: SourceFunction, depth = 0): string {
    const generic = kernel.templateParameters.filter(({ type }) => /typename|class/.test(type));
    const type = generic.reduce(
      (text, parameter) =>
        text.replace(new RegExp(`\\b${parameter.name}\\b`, 'g'), parameter.initial ?? 'float'),
      this.#resolve(written),
    );
    const dtype = ELEMENTS.find(([pattern]) => pattern.test(type.replace(/<.*>/, '')))?.[1];
    if (type.includes('*') || (extents.length && depth === 0)) {
      const stored = new RegExp(
        `(\\b${name}\\s*\\[[^;=]*\\](\\.\\w)?|\\*\\s*${name})\\s*([-+*/|&^]?)=(?!=)`,
      ).exec(kernel.body);
      const summed = new RegExp(`atomic\\w+\\s*\\(\\s*&?\\s*${name}\\b`).test(kernel.body);
      const onlyRead =
        !stored &&
        !summed &&
        new RegExp(`\\b${name}\\s*\\[`).test(kernel.body) &&
        !/^(out|y|c|dst|res)/i.test(name);
      const role =
        /\bconst\b[^*]*(\*|$)/.test(type) || onlyRead
          ? 'in'
          : summed || stored?.[3]
            ? 'inout'
            : 'out';
      if (!this.tensors.has(name) || role !== 'in')
        this.tensors.set(name, { role, dtype: dtype ?? 'f32' });
      return `'${name}'`;
    }
    const vector = /\b(?:dim|u?int|float|double)([234])\b/.exec(type);
    const members = vector
      ? [...'xyzw'].slice(0, Number(vector[1])).map((axis) => ({
          name: axis,
          type: vector[0].startsWith('f') ? 'float' : 'int',
          extents: [],
          initial: null,
        }))
      : dtype || depth >= MAX_NESTING
        ? null
        : findStruct(this.text, type.replace(/<.*>/, '').trim().split(/\W+/).at(-1)!);
    const one = members
      ? `{ ${members.map((member) => `${member.name}: ${vector ? '1' : this.argument(member, kernel, depth + 1)}`).join(', ')} }`
      : this.#scalar(name, type, extents.length ? 'f32' : dtype);
    return extents.reduceRight(
      (inner, extent) =>
        `[${Array(Math.min(Number(extent) || 1, 64))
          .fill(inner)
          .join(', ')}]`,
      one,
    );
  }

  #scalar(name: string, type: string, dtype: Dtype | undefined): string {
    if (/\bbool\b/.test(type)) return 'false';
    if (!dtype) return '0';
    if (!/^[iu]/.test(dtype)) return /eps/i.test(name) ? '1e-5' : '1';
    this.sizes.set(name, 1024);
    return local(name);
  }
}

/** Type parameters become float. Each value parameter becomes a knob. */
function templateOf({ name, templateParameters }: SourceFunction): {
  kernel: string;
  knobs: [string, string][];
} {
  const knobs: [string, string][] = [];
  const args = templateParameters.map(({ name: parameter, type, initial }) => {
    if (/typename|class/.test(type)) return initial ?? 'float';
    // The knob is also a macro, so it cannot share the parameter's name.
    const knob = `${parameter.toUpperCase()}_VALUE`;
    knobs.push([
      knob,
      /^(\d+|true|false)$/.test(initial ?? '')
        ? initial!
        : /bool/.test(type)
          ? 'false'
          : /block|thread/i.test(parameter)
            ? `${DEFAULT_BLOCK}`
            : '4',
    ]);
    return `\${${knob}}`;
  });
  const full = args.length ? `${name}<${args.join(', ')}>` : name;
  return { kernel: knobs.length ? `\`${full}\`` : `'${full}'`, knobs };
}

/** `text` is the file with its local headers. Each kernel becomes a variant. */
export function scaffold(path: string, text: string, kernels: SourceFunction[]): string {
  const guess = new Guess(text);
  const planned = kernels.map((kernel) => ({
    kernel,
    template: templateOf(kernel),
    args: kernel.parameters.map((parameter, i) =>
      guess.argument({ ...parameter, name: parameter.name || `arg${i + 1}` }, kernel),
    ),
  }));
  if (!guess.sizes.size) guess.sizes.set('n', 1024);
  const keys = [...guess.sizes.keys()];
  const shape = `{ ${keys.map(binding).join(', ')} }`;
  const size = local(keys.find((key) => /^(n|size|count|len(gth)?|numel)$/i.test(key)) ?? keys[0]!);
  const variants = planned.map(({ kernel, template, args }) => {
    const block =
      template.knobs.find(([knob]) => /BLOCK|THREAD/.test(knob))?.[0] ??
      (Number(kernel.maxThreads) || DEFAULT_BLOCK);
    const knobs = template.knobs.length
      ? `\n      knobs: { ${template.knobs.map(([knob, value]) => `${knob}: [${value}]`).join(', ')} },`
      : '';
    const shared = /extern\s+__shared__/.test(kernel.body)
      ? `\n          sharedBytes: 4 * ${block},`
      : '';
    return `    ${kernel.name.split('::').at(-1)}: {
      source: ${JSON.stringify(`./${basename(path)}`).replace(/^"([^'\\]*)"$/, "'$1'")},${knobs}
      plan: (${shape}${knobs && `, { ${template.knobs.map(([knob]) => knob).join(', ')} }`}) => [
        {
          kernel: ${template.kernel},
          grid: [Math.ceil(${size} / ${block})],
          block: [${block}],${shared}
          args: [${args.join(', ')}],
        },
      ],
    },`;
  });
  const tensors = [...guess.tensors].map(
    ([name, { role, dtype }]) =>
      `    ${name}: { role: '${role}', dtype: '${dtype}', shape: [${size}] },`,
  );
  return `import { defineOperator } from 'kernelwright';

// Guessed from the signatures. Fill in the shapes and the reference; check roles, sizes and launches.
export default defineOperator({
  name: '${basename(path)
    .replace(/\.[^.]*$/, '')
    .replace(/[^\w-]+/g, '-')}',
  shapes: [{ ${[...guess.sizes].map(([key, value]) => `${key}: ${value}`).join(', ')} }],
  tensors: (${shape}) => ({
${tensors.join('\n')}
  }),
  // Each tensor is a flat Float64Array. Fill the outputs.
  reference: ({ ${[...guess.tensors.keys()].map(binding).join(', ')} }, ${shape}) => {
    throw new Error('the reference is not written yet');
  },
  variants: {
${unique(variants).join('\n')}
  },
});
`;
}
