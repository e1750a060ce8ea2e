/** The C++11 that finds a call's segment, works out its numbers and makes its launches. It needs no CUDA header. */
import { unique } from '../../core/collections.ts';
import { braces, numberLiteral } from './c-text.ts';
import type { Segment } from './fold.ts';

/** A sequence of launches, each with the count of numbers that it takes. */
export type Form = { name: string; varying: number }[];

const INVALID_VALUE = '1;  // cudaErrorInvalidValue';

function callsOf(form: Form, indent: string): string {
  let at = 0;
  const calls = form.map(({ name, varying }) => {
    at += varying;
    return `if (const int status = ${name}(buffers, ${varying ? `numbers + ${at - varying}` : 'nullptr'}, stream)) return status;`;
  });
  return [...calls, 'return 0;'].map((line) => `${indent}${line}\n`).join('');
}

export function hostCode(forms: Form[], segments: Segment[]): string {
  const declarations = unique(
    forms.flat().map(({ name }) => `extern "C" int ${name}(void* const*, const double*, void*);\n`),
  ).join('');
  const keys = segments[0]!.first.length;
  if (!keys)
    return `${declarations}\nstatic int enqueue(void* const* buffers, const long long*, void* stream) {\n${callsOf(forms[0]!, '  ')}}\n`;

  let start = 0;
  const rows = segments.map(({ first, last, form, terms }) => {
    start += terms.length;
    return `    ${braces([braces(first), last, form, start - terms.length, terms.length])},\n`;
  });
  const terms = segments.map((one) =>
    one.terms.map((term) => `${braces(term.map(numberLiteral))},`).join(' '),
  );
  return `${declarations}
// A number that a launch takes: base + step * ceil(size / divisor), of the last size.
struct Term {
  double base, step;
  long long divisor;
};
static const Term TERMS[] = {
${terms.map((row) => (row ? `    ${row}\n` : '')).join('')}    {0, 0, 1}};

// Sizes that share their launches and terms. They are in order, and only the last size has a range.
struct Segment {
  long long first[${keys}], last;
  int form, terms_at, terms;
};
static const Segment SEGMENTS[] = {
${rows.join('')}};

static int enqueue(void* const* buffers, const long long* sizes, void* stream) {
  const Segment* own = std::upper_bound(std::begin(SEGMENTS), std::end(SEGMENTS), sizes, [](const long long* wanted, const Segment& one) {
    return std::lexicographical_compare(wanted, wanted + ${keys}, one.first, one.first + ${keys});
  });
  const long long size = sizes[${keys - 1}];
  if (own-- == SEGMENTS || size > own->last || !std::equal(sizes, sizes + ${keys - 1}, own->first)) return ${INVALID_VALUE}
  double numbers[${segments.reduce((most, one) => Math.max(most, one.terms.length), 1)}];
  for (int i = 0; i < own->terms; ++i) {
    const Term& term = TERMS[own->terms_at + i];
    numbers[i] = term.base + term.step * double((size + term.divisor - 1) / term.divisor);
  }
  switch (own->form) {
${forms.map((form, i) => `    case ${i}:\n${callsOf(form, '      ')}`).join('')}  }
  return ${INVALID_VALUE}
}
`;
}

export const HOST_INCLUDES =
  '#include <algorithm>\n#include <cmath>\n#include <cstdint>\n#include <iterator>\n';
