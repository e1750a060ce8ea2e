// Switching between stacks without a system call, which swapcontext makes on every switch.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Pushes the callee-saved registers, stores the stack pointer in *from, and resumes `to`.
extern "C" void kw_switch(void** from, void* to) asm("kw_switch");

#if defined(__x86_64__)
asm(".text\n.p2align 4\nkw_switch:\n"
    "pushq %rbp\npushq %rbx\npushq %r12\npushq %r13\npushq %r14\npushq %r15\n"
    "movq %rsp, (%rdi)\nmovq %rsi, %rsp\n"
    "popq %r15\npopq %r14\npopq %r13\npopq %r12\npopq %rbx\npopq %rbp\n"
    "popq %rax\njmpq *%rax\n");
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;
#elif defined(__aarch64__)
asm(".text\n.p2align 4\nkw_switch:\nsub sp, sp, #160\n"
    "stp x19, x20, [sp]\nstp x21, x22, [sp, #16]\nstp x23, x24, [sp, #32]\n"
    "stp x25, x26, [sp, #48]\nstp x27, x28, [sp, #64]\nstp x29, x30, [sp, #80]\n"
    "stp d8, d9, [sp, #96]\nstp d10, d11, [sp, #112]\nstp d12, d13, [sp, #128]\n"
    "stp d14, d15, [sp, #144]\nmov x2, sp\nstr x2, [x0]\nmov sp, x1\n"
    "ldp x19, x20, [sp]\nldp x21, x22, [sp, #16]\nldp x23, x24, [sp, #32]\n"
    "ldp x25, x26, [sp, #48]\nldp x27, x28, [sp, #64]\nldp x29, x30, [sp, #80]\n"
    "ldp d8, d9, [sp, #96]\nldp d10, d11, [sp, #112]\nldp d12, d13, [sp, #128]\n"
    "ldp d14, d15, [sp, #144]\nadd sp, sp, #160\nret\n");
constexpr int FRAME_WORDS = 20, RETURN_WORD = 11;
#else
#error "The cpu device runs on x86-64 and 64-bit Arm only."
#endif

// A stack pointer that, when switched to, enters `body`. `top` is 16-byte aligned.
inline void* new_fiber(void* top, void (*body)()) {
  void** frame = static_cast<void**>(top) - FRAME_WORDS;
  memset(frame, 0, FRAME_WORDS * sizeof(void*));
  frame[RETURN_WORD] = reinterpret_cast<void*>(body);
  return frame;
}
