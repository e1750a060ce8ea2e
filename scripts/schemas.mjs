// Writes schemas/ from the built package: node scripts/schemas.mjs
import { mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { evidenceSchema } from '../dist/features/profile/schema.js';
import { specSchema } from '../dist/runtime/dispatch/spec-schema.js';

export const publishedSchemas = () => ({
  'schemas/spec.schema.json': z.toJSONSchema(specSchema, { io: 'input' }),
  'schemas/evidence.schema.json': z.toJSONSchema(evidenceSchema, { io: 'input' }),
});

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  mkdirSync('schemas', { recursive: true });
  for (const [path, schema] of Object.entries(publishedSchemas()))
    writeFileSync(path, `${JSON.stringify(schema, null, 2)}\n`);
}
