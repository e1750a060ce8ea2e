// The operand lists of wgmma for each width N. Inline PTX must spell out every accumulator and
// number every later operand, so each width is one line here. Include <kw/wgmma.cuh> instead.
#pragma once

#define KW_FOUR(I) "+f"(d[I]), "+f"(d[I + 1]), "+f"(d[I + 2]), "+f"(d[I + 3])

#define KW_SUMS_8 KW_FOUR(0)
#define KW_SUMS_16 KW_SUMS_8, KW_FOUR(4)
#define KW_SUMS_24 KW_SUMS_16, KW_FOUR(8)
#define KW_SUMS_32 KW_SUMS_24, KW_FOUR(12)
#define KW_SUMS_40 KW_SUMS_32, KW_FOUR(16)
#define KW_SUMS_48 KW_SUMS_40, KW_FOUR(20)
#define KW_SUMS_56 KW_SUMS_48, KW_FOUR(24)
#define KW_SUMS_64 KW_SUMS_56, KW_FOUR(28)
#define KW_SUMS_72 KW_SUMS_64, KW_FOUR(32)
#define KW_SUMS_80 KW_SUMS_72, KW_FOUR(36)
#define KW_SUMS_88 KW_SUMS_80, KW_FOUR(40)
#define KW_SUMS_96 KW_SUMS_88, KW_FOUR(44)
#define KW_SUMS_104 KW_SUMS_96, KW_FOUR(48)
#define KW_SUMS_112 KW_SUMS_104, KW_FOUR(52)
#define KW_SUMS_120 KW_SUMS_112, KW_FOUR(56)
#define KW_SUMS_128 KW_SUMS_120, KW_FOUR(60)
#define KW_SUMS_136 KW_SUMS_128, KW_FOUR(64)
#define KW_SUMS_144 KW_SUMS_136, KW_FOUR(68)
#define KW_SUMS_152 KW_SUMS_144, KW_FOUR(72)
#define KW_SUMS_160 KW_SUMS_152, KW_FOUR(76)
#define KW_SUMS_168 KW_SUMS_160, KW_FOUR(80)
#define KW_SUMS_176 KW_SUMS_168, KW_FOUR(84)
#define KW_SUMS_184 KW_SUMS_176, KW_FOUR(88)
#define KW_SUMS_192 KW_SUMS_184, KW_FOUR(92)
#define KW_SUMS_200 KW_SUMS_192, KW_FOUR(96)
#define KW_SUMS_208 KW_SUMS_200, KW_FOUR(100)
#define KW_SUMS_216 KW_SUMS_208, KW_FOUR(104)
#define KW_SUMS_224 KW_SUMS_216, KW_FOUR(108)
#define KW_SUMS_232 KW_SUMS_224, KW_FOUR(112)
#define KW_SUMS_240 KW_SUMS_232, KW_FOUR(116)
#define KW_SUMS_248 KW_SUMS_240, KW_FOUR(120)
#define KW_SUMS_256 KW_SUMS_248, KW_FOUR(124)

#define KW_TEXT_8 "%0, %1, %2, %3"
#define KW_TEXT_16 KW_TEXT_8 ", %4, %5, %6, %7"
#define KW_TEXT_24 KW_TEXT_16 ", %8, %9, %10, %11"
#define KW_TEXT_32 KW_TEXT_24 ", %12, %13, %14, %15"
#define KW_TEXT_40 KW_TEXT_32 ", %16, %17, %18, %19"
#define KW_TEXT_48 KW_TEXT_40 ", %20, %21, %22, %23"
#define KW_TEXT_56 KW_TEXT_48 ", %24, %25, %26, %27"
#define KW_TEXT_64 KW_TEXT_56 ", %28, %29, %30, %31"
#define KW_TEXT_72 KW_TEXT_64 ", %32, %33, %34, %35"
#define KW_TEXT_80 KW_TEXT_72 ", %36, %37, %38, %39"
#define KW_TEXT_88 KW_TEXT_80 ", %40, %41, %42, %43"
#define KW_TEXT_96 KW_TEXT_88 ", %44, %45, %46, %47"
#define KW_TEXT_104 KW_TEXT_96 ", %48, %49, %50, %51"
#define KW_TEXT_112 KW_TEXT_104 ", %52, %53, %54, %55"
#define KW_TEXT_120 KW_TEXT_112 ", %56, %57, %58, %59"
#define KW_TEXT_128 KW_TEXT_120 ", %60, %61, %62, %63"
#define KW_TEXT_136 KW_TEXT_128 ", %64, %65, %66, %67"
#define KW_TEXT_144 KW_TEXT_136 ", %68, %69, %70, %71"
#define KW_TEXT_152 KW_TEXT_144 ", %72, %73, %74, %75"
#define KW_TEXT_160 KW_TEXT_152 ", %76, %77, %78, %79"
#define KW_TEXT_168 KW_TEXT_160 ", %80, %81, %82, %83"
#define KW_TEXT_176 KW_TEXT_168 ", %84, %85, %86, %87"
#define KW_TEXT_184 KW_TEXT_176 ", %88, %89, %90, %91"
#define KW_TEXT_192 KW_TEXT_184 ", %92, %93, %94, %95"
#define KW_TEXT_200 KW_TEXT_192 ", %96, %97, %98, %99"
#define KW_TEXT_208 KW_TEXT_200 ", %100, %101, %102, %103"
#define KW_TEXT_216 KW_TEXT_208 ", %104, %105, %106, %107"
#define KW_TEXT_224 KW_TEXT_216 ", %108, %109, %110, %111"
#define KW_TEXT_232 KW_TEXT_224 ", %112, %113, %114, %115"
#define KW_TEXT_240 KW_TEXT_232 ", %116, %117, %118, %119"
#define KW_TEXT_248 KW_TEXT_240 ", %120, %121, %122, %123"
#define KW_TEXT_256 KW_TEXT_248 ", %124, %125, %126, %127"

// The arguments after N are the numbers of the seven operands that follow the accumulators.
#define KW_EACH_WIDTH(KW_ITEM)                    \
  KW_ITEM(16, 8, 9, 10, 11, 12, 13, 14)           \
  KW_ITEM(24, 12, 13, 14, 15, 16, 17, 18)         \
  KW_ITEM(32, 16, 17, 18, 19, 20, 21, 22)         \
  KW_ITEM(40, 20, 21, 22, 23, 24, 25, 26)         \
  KW_ITEM(48, 24, 25, 26, 27, 28, 29, 30)         \
  KW_ITEM(56, 28, 29, 30, 31, 32, 33, 34)         \
  KW_ITEM(64, 32, 33, 34, 35, 36, 37, 38)         \
  KW_ITEM(72, 36, 37, 38, 39, 40, 41, 42)         \
  KW_ITEM(80, 40, 41, 42, 43, 44, 45, 46)         \
  KW_ITEM(88, 44, 45, 46, 47, 48, 49, 50)         \
  KW_ITEM(96, 48, 49, 50, 51, 52, 53, 54)         \
  KW_ITEM(104, 52, 53, 54, 55, 56, 57, 58)        \
  KW_ITEM(112, 56, 57, 58, 59, 60, 61, 62)        \
  KW_ITEM(120, 60, 61, 62, 63, 64, 65, 66)        \
  KW_ITEM(128, 64, 65, 66, 67, 68, 69, 70)        \
  KW_ITEM(136, 68, 69, 70, 71, 72, 73, 74)        \
  KW_ITEM(144, 72, 73, 74, 75, 76, 77, 78)        \
  KW_ITEM(152, 76, 77, 78, 79, 80, 81, 82)        \
  KW_ITEM(160, 80, 81, 82, 83, 84, 85, 86)        \
  KW_ITEM(168, 84, 85, 86, 87, 88, 89, 90)        \
  KW_ITEM(176, 88, 89, 90, 91, 92, 93, 94)        \
  KW_ITEM(184, 92, 93, 94, 95, 96, 97, 98)        \
  KW_ITEM(192, 96, 97, 98, 99, 100, 101, 102)     \
  KW_ITEM(200, 100, 101, 102, 103, 104, 105, 106) \
  KW_ITEM(208, 104, 105, 106, 107, 108, 109, 110) \
  KW_ITEM(216, 108, 109, 110, 111, 112, 113, 114) \
  KW_ITEM(224, 112, 113, 114, 115, 116, 117, 118) \
  KW_ITEM(232, 116, 117, 118, 119, 120, 121, 122) \
  KW_ITEM(240, 120, 121, 122, 123, 124, 125, 126) \
  KW_ITEM(248, 124, 125, 126, 127, 128, 129, 130) \
  KW_ITEM(256, 128, 129, 130, 131, 132, 133, 134)
