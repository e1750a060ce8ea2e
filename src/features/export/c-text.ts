/** Names and values from a declaration, made safe to put into C, CMake and Python. */

const RESERVED =
  /^(auto|bool|break|case|char|class|const|continue|default|delete|do|double|else|enum|extern|float|for|goto|if|in|int|is|lambda|long|new|not|or|and|from|def|pass|operator|register|return|short|signed|sizeof|static|struct|switch|template|this|typedef|union|unsigned|void|volatile|while|stream|scratch|torch|ctypes|library|status)$/;

export function identifier(name: string): string {
  const plain = name.replace(/\W+/g, '_').replace(/^(?=\d|$)/, '_');
  return RESERVED.test(plain) ? `${plain}_` : plain;
}

/** Text for a comment: one line that cannot close it or continue it. */
export const commentText = (text: string): string => text.replace(/[^\w =,.:()+<>[\]-]/g, '?');

export function numberLiteral(value: number | bigint | boolean): string {
  if (typeof value === 'boolean') return String(value);
  if (typeof value === 'bigint') return value < 0n ? `(${value + 1n}ll - 1)` : `${value}ull`;
  if (!Number.isFinite(value)) return value > 0 ? 'INFINITY' : '-INFINITY';
  return Number.isSafeInteger(value) ? String(value) : value.toExponential();
}

export const braces = (values: readonly (string | number | boolean)[]): string =>
  `{${values.join(', ')}}`;
