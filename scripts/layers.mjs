// Writes the order of imports into biome.layers.json, for the linter. `npm run lint` checks that it is current.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

/** Lowest first. A folder imports only from those before it. */
const LAYERS = ['core', 'system', 'formats', 'devices', 'operators', 'runtime', 'library'];
const FEATURES = [
  ...['list', 'agents', 'spec', 'check', 'inspect', 'bench', 'profile', 'compare', 'tune'],
  ...['export', 'trace', 'init', 'run', 'suite', 'doctor', 'validate', 'report'],
];

const unordered = readdirSync('src/features').filter((name) => !FEATURES.includes(name));
if (unordered.length) throw new Error(`Give ${unordered} a place in scripts/layers.mjs.`);

const rule = (folder, above) => ({
  includes: [`src/${folder}/**`],
  linter: {
    rules: {
      style: {
        noRestrictedImports: {
          level: 'error',
          options: {
            patterns: [
              { group: above, message: 'Imports point down only: see docs/architecture.md.' },
            ],
          },
        },
      },
    },
  },
});
const later = (list, i) => list.slice(i + 1).map((name) => `../**/${name}/**`);
const FRONTS = ['../**/app/**', '../**/index.ts'];
const overrides = [
  ...LAYERS.map((name, i) =>
    rule(name, [...later(LAYERS, i), '../**/features/**', ...FRONTS, ...(i ? [] : ['node:*'])]),
  ),
  ...FEATURES.map((name, i) => rule(`features/${name}`, [...later(FEATURES, i), ...FRONTS])),
];

const FILE = 'biome.layers.json';
const text = `${JSON.stringify({ overrides }).replaceAll('{"includes"', '\n{"includes"')}\n`;
if (!process.argv.includes('--check')) writeFileSync(FILE, text);
else if (readFileSync(FILE, 'utf8') !== text) throw new Error('Run `node scripts/layers.mjs`.');
