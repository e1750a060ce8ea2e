/** The host's side of include/kw/rows.cuh. */
import { bytesOf } from '../core/dtypes.ts';

export const ROW_DTYPES = ['bf16', 'f16', 'f32'] as const;
export type RowDtype = (typeof ROW_DTYPES)[number];

/** ALIGNED says that every row starts on 16 bytes. */
export const rowDefines = (dtype: RowDtype, length: number) => ({
  ELEMENT: dtype,
  ALIGNED: (length * bytesOf(dtype)) % 16 === 0,
});

/** The types of token ids. */
export const INDICES = ['i32', 'i64'] as const;
export type Indices = (typeof INDICES)[number];

export const indexDefines = (indices?: Indices) => ({ INDEX: indices === 'i64' ? 'i64' : 'int' });
