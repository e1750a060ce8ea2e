// The operand lists of wgmma for each width N. Inline PTX must spell out every accumulator and
// number every later operand, so each width is one line here. Include <kw/wgmma.cuh> instead.
#pragma once

#define KW_EIGHT(I)                                                                           \
  "+f"(d[I]), "+f"(d[I + 1]), "+f"(d[I + 2]), "+f"(d[I + 3]), "+f"(d[I + 4]), "+f"(d[I + 5]), \
      "+f"(d[I + 6]), "+f"(d[I + 7])

#define KW_SUMS_16 KW_EIGHT(0)
#define KW_SUMS_32 KW_SUMS_16, KW_EIGHT(8)
#define KW_SUMS_48 KW_SUMS_32, KW_EIGHT(16)
#define KW_SUMS_64 KW_SUMS_48, KW_EIGHT(24)
#define KW_SUMS_80 KW_SUMS_64, KW_EIGHT(32)
#define KW_SUMS_96 KW_SUMS_80, KW_EIGHT(40)
#define KW_SUMS_112 KW_SUMS_96, KW_EIGHT(48)
#define KW_SUMS_128 KW_SUMS_112, KW_EIGHT(56)
#define KW_SUMS_144 KW_SUMS_128, KW_EIGHT(64)
#define KW_SUMS_160 KW_SUMS_144, KW_EIGHT(72)
#define KW_SUMS_176 KW_SUMS_160, KW_EIGHT(80)
#define KW_SUMS_192 KW_SUMS_176, KW_EIGHT(88)
#define KW_SUMS_208 KW_SUMS_192, KW_EIGHT(96)
#define KW_SUMS_224 KW_SUMS_208, KW_EIGHT(104)
#define KW_SUMS_240 KW_SUMS_224, KW_EIGHT(112)
#define KW_SUMS_256 KW_SUMS_240, KW_EIGHT(120)

#define KW_TEXT_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define KW_TEXT_32 KW_TEXT_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define KW_TEXT_48 KW_TEXT_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define KW_TEXT_64 KW_TEXT_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define KW_TEXT_80 KW_TEXT_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define KW_TEXT_96 KW_TEXT_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define KW_TEXT_112 KW_TEXT_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define KW_TEXT_128 KW_TEXT_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define KW_TEXT_144 KW_TEXT_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define KW_TEXT_160 KW_TEXT_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define KW_TEXT_176 KW_TEXT_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define KW_TEXT_192 KW_TEXT_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define KW_TEXT_208 KW_TEXT_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define KW_TEXT_224 KW_TEXT_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define KW_TEXT_240 KW_TEXT_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define KW_TEXT_256 KW_TEXT_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

// The arguments after N are the numbers of the seven operands that follow the accumulators.
#define KW_EACH_WIDTH(X)                    \
  X(16, 8, 9, 10, 11, 12, 13, 14)           \
  X(32, 16, 17, 18, 19, 20, 21, 22)         \
  X(48, 24, 25, 26, 27, 28, 29, 30)         \
  X(64, 32, 33, 34, 35, 36, 37, 38)         \
  X(80, 40, 41, 42, 43, 44, 45, 46)         \
  X(96, 48, 49, 50, 51, 52, 53, 54)         \
  X(112, 56, 57, 58, 59, 60, 61, 62)        \
  X(128, 64, 65, 66, 67, 68, 69, 70)        \
  X(144, 72, 73, 74, 75, 76, 77, 78)        \
  X(160, 80, 81, 82, 83, 84, 85, 86)        \
  X(176, 88, 89, 90, 91, 92, 93, 94)        \
  X(192, 96, 97, 98, 99, 100, 101, 102)     \
  X(208, 104, 105, 106, 107, 108, 109, 110) \
  X(224, 112, 113, 114, 115, 116, 117, 118) \
  X(240, 120, 121, 122, 123, 124, 125, 126) \
  X(256, 128, 129, 130, 131, 132, 133, 134)
