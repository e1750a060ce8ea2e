import { z } from 'zod';

/** A shape, or a set of knobs, as it is stored. */
export const pairs = z.record(z.string(), z.union([z.number(), z.string(), z.boolean()]));
