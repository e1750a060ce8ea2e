// A code is ORed into the float OFFSET, so it reaches the tensor cores for one instruction.
#pragma once
#include "problem.cuh"

constexpr int GROUPS = 128 / GROUP;  // in a step
constexpr u32 OFFSET_BITS = is_same<Element, bf16> ? 0x43004300 : 0x64006400;
constexpr float OFFSET = is_same<Element, bf16> ? 128 : 1024;

KW_INLINE u32 as_floats(u32 codes) {
#ifdef KW_CPU
  return (codes & 0x000f000f) | OFFSET_BITS;
#else
  asm("lop3.b32 %0, %0, 0x000f000f, %1, 0xea;" : "+r"(codes) : "r"(OFFSET_BITS));
  return codes;
#endif
}
