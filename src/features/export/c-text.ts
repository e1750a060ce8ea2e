/** Names and values from a declaration, made safe to put into C, CMake and Python. */

/** Keywords of C, C++, CUDA and Python, common macros, and the names that the generated code has itself. */
const RESERVED = new Set(
  `alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
  concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete
  do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
  namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
  requires restrict return short signed sizeof static static_assert static_cast struct switch template this
  thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while
  xor xor_eq as assert async await def del elif except finally from global import in is lambda nonlocal pass raise
  with yield None True False NULL EOF INFINITY NAN errno linux unix stdin stdout stderr size_t cudaStream_t
  stream scratch torch ctypes built library status os print enqueue kw_tensors kw_sizes`.split(
    /\s+/,
  ),
);

export function identifier(name: string): string {
  const plain = name.replace(/\W+/g, '_').replace(/^(?=\d|$)/, '_');
  return RESERVED.has(plain) ? `${plain}_` : plain;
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
