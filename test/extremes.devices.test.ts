import { afterAll, expect, test } from 'vitest';
import { attention, logp, openDevice, sample } from '../dist/index.js';
import { DEVICE, onGpu } from './support/kw.ts';

const device = openDevice(DEVICE);
afterAll(() => device[Symbol.dispose]());
