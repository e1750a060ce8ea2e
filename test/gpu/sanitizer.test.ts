import { expect, test } from 'vitest';
import { failures, kw, shapeFlags } from '../support/kw.ts';

const SHAPES = {
  attention: [
    'batch=2,heads=2,kvHeads=1,seq=600,dim=64,causal=true,window=330,softCap=3,sinks=true,lse=true',
    'batch=5,heads=8,kvHeads=1,seq=2,kvSeq=200,causal=true,page=16,sharedPrefix=150,lengths=true',
  ],
  'attention-packed': ['sequences=5,tokens=700,heads=2,kvHeads=1,lse=true'],
  'attention-backward': ['batch=2,heads=2,kvHeads=1,seq=200,kvSeq=300,causal=true,lengths=true'],
  'attention-packed-backward': ['sequences=4,tokens=600,heads=1,dim=64,window=70,sinks=true'],
  'cache-append': ['batch=2,kvHeads=2,seq=37,kvSeq=70,page=32'],
  'linear-logp': ['tokens=1300,hidden=72,vocab=9001'],
  'linear-logp-backward': ['tokens=150,hidden=72,vocab=701'],
  'grpo-loss': ['tokens=150,hidden=72,vocab=701'],
  'matvec-q4': ['m=40,n=136,k=896', 'm=13,n=4500,k=2176'],
};

test.concurrent.each(Object.entries(SHAPES))(
  '%s passes a strict check and compute-sanitizer',
  async (name, shapes) => {
    const run = await kw([
      'check',
      name,
      ...shapeFlags(shapes),
      '--strict',
      '--sanitize',
      '--json',
    ]);
    expect([failures(run), run.status]).toEqual([[], 0]);
  },
);
