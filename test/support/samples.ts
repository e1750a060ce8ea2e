import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { PUBLIC_SAMPLES } from './kw.ts';

export const present = existsSync(PUBLIC_SAMPLES);
export const CUDA = join(PUBLIC_SAMPLES, 'cuda');

export const rowsOf = (path) =>
  present
    ? parse(readFileSync(path), {
        delimiter: '\t',
        columns: true,
        quote: false,
        relax_column_count: true,
      })
    : [];
export const files = (kind) => rowsOf(join(CUDA, 'INDEX.tsv')).filter((row) => row.kind === kind);
export const including = ({ includes }) => (includes ? ['-I', join(CUDA, includes)] : []);
