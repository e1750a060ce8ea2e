/** The host's side of include/kw/rows.cuh. */
import { bytesOf } from '../core/dtypes.ts';

export const ROW_DTYPES = ['bf16', 'f16', 'f32'] as const;
export type RowDtype = (typeof ROW_DTYPES)[number];

/** ALIGNED says that every row starts on 16 bytes. */
export const rowDefines = (dtype: RowDtype, length: number) => ({
  ELEMENT: dtype,
  ALIGNED: (length * bytesOf(dtype)) % 16 === 0,
});
